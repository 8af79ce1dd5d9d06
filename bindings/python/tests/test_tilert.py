import ctypes
import importlib.util
import tempfile
import unittest
import weakref
from pathlib import Path

import numpy as np

import tilert

SCALE = Path(__file__).resolve().parents[2] / "testdata/scale.py"


class Binding(unittest.TestCase):
    def setUp(self):
        self.device = tilert.Device("cpu")
        self.x, self.y = np.arange(5, dtype=np.float32), np.zeros(5, np.float32)

    def test_launches_on_numpy_arrays(self):
        kernel = tilert.Context().kernel(self.device, SCALE, {"factor": 3})
        kernel(self.x, self.y, np.float32(0.5))
        self.assertEqual(self.y.tolist(), [0.5, 3.5, 6.5, 9.5, 12.5])
        self.assertEqual(kernel.shape_at({"n": 7}, 1), (7,))
        self.assertEqual(kernel.parameters[1], tilert.Parameter("Y", is_tensor=True, is_written=True, rank=1))

    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    def test_launches_on_torch_tensors(self):
        import torch

        for dtype in ("bfloat16", "float8_e4m3fn"):
            x = torch.arange(4.0, requires_grad=True).to(getattr(torch, dtype))
            y = torch.empty_like(x)
            tilert.Context().kernel(self.device, SCALE, {"dtype": dtype})(x, y, 1)
            self.assertEqual(y.tolist(), [1, 3, 5, 7])

    def test_wrong_arguments_are_errors(self):
        with tilert.Context().kernel(self.device, SCALE) as kernel:
            self.assertRaisesRegex(tilert.Error, "'X' has stride 2", kernel, self.x[::2], self.y[:3], 0)
            self.assertRaisesRegex(tilert.Error, "takes 3 arguments", kernel, self.x)
            self.y.flags.writeable = False
            self.assertRaises((tilert.Error, BufferError), kernel, self.x, self.y, 0)
        self.assertRaisesRegex(tilert.Error, "closed", kernel, self.x, self.x, 0)

    def test_closing_leaves_a_call_its_handle(self):
        kernel = tilert.Context().kernel(self.device, SCALE)
        in_use = kernel._pointer
        alive = weakref.ref(in_use)
        kernel.close()
        tilert._abi.call("kernel_get_info", in_use, ctypes.byref(tilert._abi.KernelInfo()))
        del in_use
        self.assertIsNone(alive())

    def test_another_languages_false_is_no_string(self):
        defines = {"cols": 8, "residual": "false"}
        self.assertRaisesRegex(
            tilert.Error, "write False", tilert.Context().kernel, self.device, "std.rmsnorm", defines
        )

    def test_a_mistake_in_a_source_has_its_place(self):
        with self.assertRaises(tilert.Error) as caught:
            tilert.Source("k.py", "x = (1 +* 2)")
        self.assertEqual((caught.exception.file, caught.exception.line, caught.exception.column), ("k.py", 1, 9))

    def test_tuning_is_found_again(self):
        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder, "store.db")
            space = {"tile": [8, 16]}
            tilert.Context(store).tune(self.device, SCALE, sizes={"n": [64]}, space=space, constraints=["tile > 8"])
            kernel = tilert.Context(shipped=store, frozen=True).kernel(self.device, SCALE)
        self.assertEqual(kernel.configuration_at({"n": 5}).defines, {"tile": "16"})

    def test_warnings_are_logged(self):
        with self.assertLogs("tilert", "WARNING") as logs:
            tilert.Context(store=SCALE.parent).kernel(self.device, SCALE)
        self.assertIn("not a regular file", logs.output[0])
