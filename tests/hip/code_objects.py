"""Reads the AMD code that a plugin embeds, with ROCm's own library for that, comgr."""

import ctypes
import struct
from ctypes import CFUNCTYPE, byref, c_char_p, c_uint64, c_void_p

BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
IMAGE_ALIGNMENT = 4096
EXECUTABLE, FATBIN, SYMBOL_SIZE, SYMBOL_VALUE, LOADED_SEGMENT = 8, 16, 3, 5, 1


class Query(ctypes.Structure):
    _fields_ = [("machine", c_char_p), ("size", c_uint64), ("offset", c_uint64)]


class Data:
    def __init__(self, comgr, target, kind, content):
        self.comgr, self.target, self.content = comgr, target, content
        self.machine = f"amdgcn-amd-amdhsa--{target}".encode()
        self.data = self.get("create_data", kind)
        self.call("set_data", self.data, c_uint64(len(content)), content)

    def call(self, function, *arguments):
        assert getattr(self.comgr, "amd_comgr_" + function)(*arguments) == 0, function

    def get(self, function, *arguments):
        """Calls a function whose last argument receives a handle or a number."""
        result = c_uint64()
        self.call(function, *arguments, byref(result))
        return result


def embedded_objects(comgr, target, plugin):
    """The target's code object in each bundle, found as the runtime finds it."""
    for start in range(0, len(plugin), IMAGE_ALIGNMENT):
        if plugin.startswith(BUNDLE, start):
            bundle = Data(comgr, target, FATBIN, plugin[start:])
            query = Query(bundle.machine)
            bundle.call("lookup_code_object", bundle.data, byref(query), c_uint64(1))
            yield CodeObject(
                comgr, target, EXECUTABLE, bundle.content[query.offset :][: query.size]
            )


class CodeObject(Data):
    def kernels(self, *keys):
        """For each kernel, those entries of its metadata, as text."""
        root = self.get("get_data_metadata", self.data)
        kernels = self.get("metadata_lookup", root, b"amdhsa.kernels")
        for index in range(self.get("get_metadata_list_size", kernels).value):
            kernel = self.get("index_list_metadata", kernels, c_uint64(index))
            yield [self.text(self.get("metadata_lookup", kernel, key.encode())) for key in keys]

    def text(self, node):
        size = c_uint64()
        self.call("get_metadata_string", node, byref(size), None)
        buffer = ctypes.create_string_buffer(size.value)
        self.call("get_metadata_string", node, byref(size), buffer)
        return buffer.value.decode()

    def machine_code(self, kernel):
        symbol = self.get("symbol_lookup", self.data, kernel.encode())
        address = self.get("symbol_get_info", symbol, SYMBOL_VALUE).value
        size = self.get("symbol_get_info", symbol, SYMBOL_SIZE).value
        table, entry_size, count = struct.unpack_from("<32xQ14x2H", self.content)
        for entry in range(table, table + count * entry_size, entry_size):
            kind, offset, start, length = struct.unpack_from("<I4x2Q8xQ", self.content, entry)
            if kind == LOADED_SEGMENT and start <= address < start + length:
                return self.content[offset + address - start :][:size]
        raise LookupError(kernel)

    def mnemonics(self, kernel):
        """Disassembles as far as the caller reads."""
        code, lines = self.machine_code(kernel), []

        @CFUNCTYPE(c_uint64, c_uint64, c_void_p, c_uint64, c_void_p)
        def read(position, destination, size, _):
            piece = code[position : position + size]
            ctypes.memmove(destination, piece, len(piece))
            return len(piece)

        keep = CFUNCTYPE(None, c_char_p, c_void_p)(lambda line, _: lines.append(line))
        ignore = CFUNCTYPE(None, c_uint64, c_void_p)(lambda *_: None)
        reader = self.get("create_disassembly_info", self.machine, read, keep, ignore)
        position = 0
        while position < len(code):
            position += self.get("disassemble_instruction", reader, c_uint64(position), None).value
            yield lines.pop().split()[0].decode()
