package tilert

// #include <tilert.h>
// static tilert_error* open_in(const char* name, uintptr_t cuda_context, tilert_device** out_device) {
//   const tilert_device_options options = {.struct_size = sizeof options, .cuda_context = (void*)cuda_context};
//   return tilert_device_open(name, &options, out_device);
// }
import "C"

import (
	"fmt"
	"unsafe"
)

// Device is somewhere that kernels run.
type Device struct {
	lifetime
	Name, Model string
	pointer     *C.tilert_device
	memory      C.tilert_memory
}

// Stream is a CUstream; 0 is the default one.
type Stream uint64

// OpenDevice takes a name such as "auto", "cpu", "cuda:0" or "sim:sm_90a".
func OpenDevice(name string) (*Device, error) { return OpenDeviceIn(name, 0) }

// OpenDeviceIn works in an engine's own CUcontext, which must outlive the device and its kernels, in place of the GPU's
// primary one.
func OpenDeviceIn(name string, cudaContext uintptr) (*Device, error) {
	var c call
	var pointer *C.tilert_device
	text := c.text(name)
	info := C.tilert_device_info{struct_size: C.sizeof_tilert_device_info}
	if err := c.run(func() *C.tilert_error {
		if e := C.open_in(text, C.uintptr_t(cudaContext), &pointer); e != nil {
			return e
		}
		return C.tilert_device_get_info(pointer, &info)
	}); err != nil {
		return nil, err
	}
	device := &Device{Name: C.GoString(&info.name[0]), Model: C.GoString(&info.model[0]), pointer: pointer, memory: info.memory}
	device.release = func() { C.tilert_device_release(pointer) }
	return device, nil
}

// Synchronize waits for the work on a stream.
func (d *Device) Synchronize(stream Stream) error {
	var c call
	c.use(&d.lifetime)
	return c.run(func() *C.tilert_error { return C.tilert_device_synchronize(d.pointer, C.tilert_stream(stream)) })
}

// Load takes an artifact from Context.Compile or `tilert compile`, as from go:embed. It is machine code, so trust it as
// you would a library.
func (d *Device) Load(artifact []byte) (*Kernel, error) {
	var c call
	var pointer *C.tilert_kernel
	c.use(&d.lifetime)
	bytes, size := array(&c, artifact)
	err := c.run(func() *C.tilert_error {
		var loaded *C.tilert_artifact
		if e := C.tilert_artifact_from_bytes(unsafe.Pointer(bytes), size, &loaded); e != nil {
			return e
		}
		defer C.tilert_artifact_release(loaded)
		return C.tilert_kernel_from_artifact(d.pointer, loaded, &pointer)
	})
	return newKernel(pointer, d, err)
}

// Buffer is memory of a device.
type Buffer struct {
	lifetime
	device *Device
	data   unsafe.Pointer
	bytes  int
}

// Allocate makes a buffer, aligned to 256 bytes.
func (d *Device) Allocate(bytes int) (*Buffer, error) {
	var c call
	var data unsafe.Pointer
	c.use(&d.lifetime)
	if err := c.run(func() *C.tilert_error {
		e := C.tilert_device_allocate(d.pointer, C.size_t(bytes), &data)
		if e == nil {
			d.update(func() { d.users++ })
		}
		return e
	}); err != nil {
		return nil, err
	}
	buffer := &Buffer{device: d, data: data, bytes: bytes}
	buffer.release = func() {
		C.tilert_error_free(C.tilert_device_deallocate(d.pointer, data))
		d.update(func() { d.users-- })
	}
	return buffer, nil
}

// Number is what can be copied to and from a buffer. Half-precision floats travel as uint16.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Write copies values to the start of a buffer, after the work on the default stream.
func Write[T Number](to *Buffer, values []T) error { return transfer(to, values, true) }

// Read fills values from the start of a buffer, after the work on the default stream.
func Read[T Number](from *Buffer, values []T) error { return transfer(from, values, false) }

func transfer[T Number](buffer *Buffer, values []T, writes bool) error {
	if len(values) == 0 {
		return nil
	}
	bytes := len(values) * int(unsafe.Sizeof(values[0]))
	if bytes > buffer.bytes {
		return fmt.Errorf("tilert: cannot copy %d bytes with a buffer of %d", bytes, buffer.bytes)
	}
	to, from := unsafe.Pointer(&values[0]), buffer.data
	if writes {
		to, from = from, to
	}
	var c call
	c.use(&buffer.lifetime)
	return c.run(func() *C.tilert_error {
		return C.tilert_device_copy(buffer.device.pointer, to, from, C.size_t(bytes), 0)
	})
}
