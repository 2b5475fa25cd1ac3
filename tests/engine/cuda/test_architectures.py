import ctypes
import struct

FAT_BINARY = struct.pack("<IHH", 0xBA55ED50, 1, 16)
MACHINE_CODE = 2


def machine_code_architectures(library):
    """Yield the set that each of nvcc's containers in the library has code for."""
    data = library.read_bytes()
    start = data.find(FAT_BINARY)
    while start >= 0:
        at = start + 16
        end = at + struct.unpack_from("<Q", data, start + 8)[0]
        found = set()
        while at < end:
            kind, header_size, size, architecture = struct.unpack_from("<H2xIQ12xI", data, at)
            if kind == MACHINE_CODE:
                found.add(architecture)
            at += header_size + size
        yield found
        start = data.find(FAT_BINARY, end)


def test_every_kernel_is_built_for_the_architectures_that_the_plug_in_lists(bin_dir):
    library = bin_dir.parent / "lib" / "libstepscope_cuda.so"
    describe = ctypes.CDLL(library).stepscope_cuda_describe_1
    describe.restype = ctypes.c_char_p
    facts = dict(line.split(": ") for line in describe().decode().splitlines())
    listed = {int(number) for number in facts["architectures"].split()}
    built = list(machine_code_architectures(library))
    assert built
    assert all(architectures == listed for architectures in built)
