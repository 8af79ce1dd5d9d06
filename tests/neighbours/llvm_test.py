"""One process holds tilert and LLVM 14, whose symbols are global, and both compile."""

import ctypes as c
import itertools
import subprocess
import sys
import unittest

import numpy as np

import tilert


def use_llvm(number):
    llvm = c.CDLL("libLLVM-14.so.1", c.RTLD_GLOBAL)
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
        getattr(llvm, f"LLVMInitializeX86{part}")()
    llvm.LLVMContextCreate.restype = llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy.restype = c.c_void_p
    llvm.LLVMGetFunctionAddress.restype = c.c_uint64
    text = f"define i32 @times(i32 %x) {{ %y = mul i32 %x, {number} ret i32 %y }}".encode()
    buffer = c.c_void_p(llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(text, c.c_size_t(len(text)), b"times"))
    context, module, engine, why = c.c_void_p(llvm.LLVMContextCreate()), c.c_void_p(), c.c_void_p(), c.c_char_p()
    assert llvm.LLVMParseIRInContext(context, buffer, c.byref(module), c.byref(why)) == 0, why.value
    assert llvm.LLVMCreateJITCompilerForModule(c.byref(engine), module, 2, c.byref(why)) == 0, why.value
    return c.CFUNCTYPE(c.c_int32, c.c_int32)(llvm.LLVMGetFunctionAddress(engine, b"times"))(3)


def use_tilert(number):
    a, b, out = np.full((1, number), 3, np.float32), np.ones((8, number), np.float32), np.zeros((1, 8), np.float32)
    defines = {"N": 8, "K": number, "dtype": "float32"}
    tilert.Context().kernel(tilert.Device("cpu"), "std.gemm", defines)(a, b, None, out)
    return int(out.min())


USERS = {"llvm": use_llvm, "tilert": use_tilert}


class AnotherLlvm(unittest.TestCase):
    def test_whichever_is_loaded_first(self):
        for order in itertools.permutations(USERS):
            printed = subprocess.check_output([sys.executable, "-B", __file__, "take-turns", *order * 2], text=True)
            self.assertEqual(printed.split(), ["24", "27", "30", "33"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["take-turns"]:
        print(*(USERS[name](number) for number, name in enumerate(sys.argv[2:], start=8)))
    else:
        unittest.main()
