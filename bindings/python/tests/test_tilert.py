import ctypes
import importlib.util
import os
import tempfile
import unittest
import weakref
from pathlib import Path
from unittest import mock

import numpy as np

import tilert

SCALE = Path(__file__).resolve().parents[2] / "testdata/scale.py"
STAGED = SCALE.with_name("staged.py")


def aligned(count: int) -> np.ndarray:
    floats = np.zeros(count + 64, np.float32)
    return floats[-floats.ctypes.data % 256 // 4 :][:count]


class OnGpu:
    """An array that DLPack describes as a GPU's, since the stand-in driver's memory is the host's."""

    def __init__(self, array: np.ndarray, ordinal: int) -> None:
        self.array, self.ordinal = array, ordinal

    def __dlpack__(self, **_: object) -> object:
        borrowed = tilert._dlpack.Borrowed(self.array)
        borrowed.fields.memory[:] = tilert._abi.MEMORY_CUDA, self.ordinal
        return borrowed._capsule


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

    def test_nothing_is_cut_short_on_its_way_to_c(self):
        context = tilert.Context()
        self.assertRaisesRegex(tilert.Error, "NUL", tilert.Device, "cpu\0junk")
        self.assertRaisesRegex(tilert.Error, "NUL", tilert.Source, "k.py", "x = 1\0")
        self.assertRaisesRegex(tilert.Error, "NUL", context.kernel, self.device, SCALE, {"factor": "3\0 + 1"})
        self.assertRaisesRegex(tilert.Error, "64 bits", context.kernel(self.device, SCALE).shape_at, {"n": 2**64}, 0)

    def test_an_artifact_is_loaded_from_memory(self):
        artifact = tilert.Context().compile("cpu", SCALE, {"factor": 3})
        self.device.load(artifact)(self.x, self.y, 1)
        self.assertEqual(self.y.tolist(), [1, 4, 7, 10, 13])
        self.assertRaisesRegex(tilert.Error, "checksum", self.device.load, artifact[:-1])

    def test_a_workspace_is_held_until_the_launch_returns(self):
        exported = []

        class Temporary:
            def __dlpack__(self, **_: object) -> object:
                exported.append(weakref.ref(array := aligned(64)))
                return array.__dlpack__()

        def call(*arguments: object, call=tilert._abi.call) -> None:
            self.assertIsNotNone(exported[0]())
            call(*arguments)

        kernel = tilert.Context().kernel(self.device, STAGED)
        with mock.patch.object(tilert._abi, "call", call):
            kernel(self.x[1:3], self.y[:2], 0.5, workspace=Temporary())
        self.assertEqual(self.y[:2].tolist(), [0.5, 1])
        self.assertIsNone(exported[0]())

    @unittest.skipUnless("STAND_IN_LOG" in os.environ, "it needs the stand-in driver")
    def test_an_engines_context_stream_and_memory_reach_the_driver(self):
        device = tilert.Device("cuda", cuda_context=201)
        kernel = tilert.Context().kernel(device, STAGED)
        x, y, room = aligned(2), aligned(2), aligned(64)
        for elsewhere in (room, OnGpu(room, 0)):
            self.assertRaisesRegex(
                tilert.Error, "workspace is on another device", kernel, OnGpu(x, 1), OnGpu(y, 1), 2, workspace=elsewhere
            )
        kernel(OnGpu(x, 1), OnGpu(y, 1), 2, stream=2**40, workspace=OnGpu(room, 1))
        device.synchronize(2**40)
        x, y, room = (array.ctypes.data for array in (x, y, room))
        where = f"in 201 on {2**40}"
        log = Path(os.environ["STAND_IN_LOG"]).read_text()
        self.assertEqual(log, 2 * f"launch {where} of {x} {y} {room}\n" + f"wait {where}\n")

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
            tilert.Context(store).tune(self.device, SCALE, sizes={"n": [64]}, space=space, constraints=["tile == 16"])
            kernel = tilert.Context(shipped=store, frozen=True).kernel(self.device, SCALE)
        self.assertEqual(kernel.configuration_at({"n": 5}).defines, {"tile": "16"})

    def test_warnings_are_logged(self):
        with self.assertLogs("tilert", "WARNING") as logs:
            tilert.Context(store=SCALE.parent).kernel(self.device, SCALE)
        self.assertIn("not a regular file", logs.output[0])
