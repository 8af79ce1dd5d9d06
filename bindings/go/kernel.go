package tilert

// #include <tilert.h>
// static void* pointer_to(uint64_t address) { return (void*)(uintptr_t)address; }
import "C"

import (
	"fmt"
	"math/bits"
	"unsafe"
)

// DType is a type of element, as DLPack spells it.
type DType struct {
	Code, Bits uint8
}

// The usual types of element.
var (
	Int8       = DType{C.TILERT_DTYPE_INT, 8}
	Int32      = DType{C.TILERT_DTYPE_INT, 32}
	Int64      = DType{C.TILERT_DTYPE_INT, 64}
	Uint8      = DType{C.TILERT_DTYPE_UINT, 8}
	Float8E4M3 = DType{C.TILERT_DTYPE_FLOAT8_E4M3FN, 8}
	Float16    = DType{C.TILERT_DTYPE_FLOAT, 16}
	BFloat16   = DType{C.TILERT_DTYPE_BFLOAT, 16}
	Float32    = DType{C.TILERT_DTYPE_FLOAT, 32}
)

// Tensor is a view of a Buffer, or with no Buffer, of memory that an engine has on the kernel's device.
type Tensor struct {
	Buffer  *Buffer
	Offset  uint64 // In bytes; with no Buffer, the whole address.
	DType   DType
	Shape   []int64
	Strides []int64 // In elements; nil means row-major with no gaps.
}

// fits says whether every element lies in the buffer.
func (t Tensor) fits() bool {
	room := uint64(t.Buffer.bytes)
	if t.Offset > room {
		return false
	}
	most, spanned := (room-t.Offset)*8/uint64(t.DType.Bits), uint64(1)
	for _, extent := range t.Shape {
		if extent <= 0 {
			return true
		}
	}
	for d := len(t.Shape) - 1; d >= 0 && spanned <= most; d-- {
		stride := spanned
		if t.Strides != nil {
			stride = uint64(t.Strides[d])
		}
		high, low := bits.Mul64(uint64(t.Shape[d]-1), stride)
		if high != 0 || low > most {
			return false
		}
		spanned += low
	}
	return spanned <= most
}

func (t Tensor) raw(c *call, memory C.tilert_memory) (*C.tilert_tensor, error) {
	if t.DType.Bits == 0 || t.Strides != nil && len(t.Strides) != len(t.Shape) {
		return nil, fmt.Errorf("it needs a DType, and as many strides as extents or none")
	}
	raw := C.tilert_tensor{
		memory:      memory,
		rank:        C.int32_t(len(t.Shape)),
		dtype:       C.tilert_dtype{C.uint8_t(t.DType.Code), C.uint8_t(t.DType.Bits), 1},
		byte_offset: C.uint64_t(t.Offset),
	}
	raw.shape, _ = integers(c, t.Shape)
	raw.strides, _ = integers(c, t.Strides)
	if t.Buffer != nil {
		if !t.fits() {
			return nil, fmt.Errorf("the shape %v does not fit its buffer of %d bytes", t.Shape, t.Buffer.bytes)
		}
		c.use(&t.Buffer.lifetime)
		raw.data, raw.memory = t.Buffer.data, t.Buffer.device.memory
	}
	copied, _ := array(c, []C.tilert_tensor{raw})
	return copied, nil
}

// Kernel is loaded on a device, and immutable.
type Kernel struct {
	lifetime
	pointer *C.tilert_kernel
	memory  C.tilert_memory
}

func newKernel(pointer *C.tilert_kernel, device *Device, err error) (*Kernel, error) {
	if err != nil {
		return nil, err
	}
	return &Kernel{lifetime{release: func() { C.tilert_kernel_release(pointer) }}, pointer, device.memory}, nil
}

// LaunchOptions may be left zero for most kernels.
type LaunchOptions struct {
	Stream    Stream
	Workspace *Buffer // Of at least WorkspaceAt bytes.
	// With no Workspace, memory that an engine has on the kernel's device.
	WorkspaceAddress uint64
	WorkspaceBytes   int
	// Lets a kernel that calls T.pdl_sync start before the previous one on the stream has finished.
	Dependent bool
}

// Launch takes a Tensor, an int, an int64 or a float64 for each parameter, outputs included, or nil for a tensor that
// the kernel never touches. On a GPU it returns once the work is queued.
func (k *Kernel) Launch(options LaunchOptions, arguments ...any) error {
	var c call
	c.use(&k.lifetime)
	raw := make([]C.tilert_argument, len(arguments))
	for index, argument := range arguments {
		var err error
		switch value := argument.(type) {
		case nil:
		case Tensor:
			raw[index].tensor, err = value.raw(&c, k.memory)
		case int:
			raw[index] = C.tilert_argument{kind: C.TILERT_ARGUMENT_INTEGER, integer: C.int64_t(value)}
		case int64:
			raw[index] = C.tilert_argument{kind: C.TILERT_ARGUMENT_INTEGER, integer: C.int64_t(value)}
		case float64:
			raw[index] = C.tilert_argument{kind: C.TILERT_ARGUMENT_REAL, real: C.double(value)}
		default:
			err = fmt.Errorf("a %T is not a Tensor, an int, an int64 or a float64", value)
		}
		if err != nil {
			c.err = fmt.Errorf("tilert: argument %d: %w", index, err)
		}
	}
	launch := C.tilert_launch_options{struct_size: C.sizeof_tilert_launch_options, stream: C.tilert_stream(options.Stream)}
	if options.Dependent {
		launch.flags = C.TILERT_LAUNCH_DEPENDENT
	}
	if options.WorkspaceBytes > 0 {
		launch.workspace = C.pointer_to(C.uint64_t(options.WorkspaceAddress))
		launch.workspace_bytes = C.size_t(options.WorkspaceBytes)
	}
	if workspace := options.Workspace; workspace != nil {
		c.use(&workspace.lifetime)
		launch.workspace, launch.workspace_bytes = workspace.data, C.size_t(workspace.bytes)
		if workspace.device.memory != k.memory {
			c.err = fmt.Errorf("tilert: the workspace is on another device")
		}
	}
	first, count := array(&c, raw)
	return c.run(func() *C.tilert_error { return C.tilert_kernel_launch(k.pointer, first, count, &launch) })
}

func (k *Kernel) begin(c *call, sizes map[string]int64) (*C.tilert_size, C.size_t) {
	c.use(&k.lifetime)
	var list []C.tilert_size
	for name, value := range sizes {
		list = append(list, C.tilert_size{c.text(name), C.int64_t(value)})
	}
	return array(c, list)
}

// WorkspaceAt gives the bytes that a launch at these sizes needs.
func (k *Kernel) WorkspaceAt(sizes map[string]int64) (int, error) {
	var c call
	var bytes C.size_t
	first, count := k.begin(&c, sizes)
	err := c.run(func() *C.tilert_error { return C.tilert_kernel_workspace_at(k.pointer, first, count, &bytes) })
	return int(bytes), err
}

// ConfigurationAt gives what tuning chose for a launch at these sizes; nothing if the kernel has its defaults.
func (k *Kernel) ConfigurationAt(sizes map[string]int64) (map[string]string, error) {
	var c call
	defines := map[string]string{}
	first, count := k.begin(&c, sizes)
	err := c.run(func() *C.tilert_error {
		var index C.size_t
		if e := C.tilert_kernel_configuration_at(k.pointer, first, count, &index); e != nil {
			return e
		}
		info := C.tilert_configuration_info{struct_size: C.sizeof_tilert_configuration_info}
		e := C.tilert_kernel_get_configuration(k.pointer, index, &info)
		for _, define := range unsafe.Slice(info.defines, info.define_count) {
			defines[C.GoString(define.name)] = C.GoString(define.value)
		}
		return e
	})
	return defines, err
}
