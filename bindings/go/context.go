package tilert

// #include <tilert.h>
import "C"

import (
	"context"
	"time"
	"unsafe"
)

// Options say where a Context keeps kernels.
type Options struct {
	Store        string // The SQLite file for compiled kernels and tuning results.
	ShippedStore string // One from `tilert pack`.
	Frozen       bool   // Never compile or tune.
}

// Context gets kernels from its stores, or by compiling.
type Context struct {
	lifetime
	pointer *C.tilert_context
}

// NewContext opens no file until a kernel is asked for.
func NewContext(options Options) (*Context, error) {
	var c call
	var pointer *C.tilert_context
	raw := C.tilert_context_options{
		struct_size:        C.sizeof_tilert_context_options,
		store_path:         c.text(options.Store),
		shipped_store_path: c.text(options.ShippedStore),
	}
	if options.Frozen {
		raw.flags = C.TILERT_CONTEXT_FROZEN
	}
	if err := c.run(func() *C.tilert_error { return C.tilert_context_create(&raw, &pointer) }); err != nil {
		return nil, err
	}
	return &Context{lifetime{release: func() { C.tilert_context_release(pointer) }}, pointer}, nil
}

// Request says which kernel is meant.
type Request struct {
	Path    string            // A file, or a standard kernel such as "std.gemm".
	Text    string            // If it is given, Path is only for messages.
	Include []string          // Folders to search for imports.
	Entry   string            // Needed only if the source has several.
	Defines map[string]string // Compile-time parameters, each a Python expression or a bare word.
}

// run ends the call with an action on the request.
func (r Request) run(c *call, action func(*C.tilert_request) *C.tilert_error) error {
	options := C.tilert_source_options{struct_size: C.sizeof_tilert_source_options}
	options.include_directories, options.include_directory_count = texts(c, r.Include)
	var defines []C.tilert_define
	for name, value := range r.Defines {
		defines = append(defines, C.tilert_define{c.text(name), c.text(value)})
	}
	raw := C.tilert_request{struct_size: C.sizeof_tilert_request, entry: c.text(r.Entry)}
	raw.defines, raw.define_count = array(c, defines)
	path, text := c.text(r.Path), c.text(r.Text)
	return c.run(func() (e *C.tilert_error) {
		var source *C.tilert_source
		if text == nil {
			e = C.tilert_source_from_file(path, &options, &source)
		} else {
			e = C.tilert_source_from_text(path, text, &options, &source)
		}
		if e != nil {
			return e
		}
		defer C.tilert_source_release(source)
		raw.source = source
		return action(&raw)
	})
}

// Kernel gives the kernel in its tuned configurations, if a store has any.
func (x *Context) Kernel(device *Device, request Request) (*Kernel, error) {
	var c call
	var pointer *C.tilert_kernel
	c.use(&x.lifetime, &device.lifetime)
	err := request.run(&c, func(raw *C.tilert_request) *C.tilert_error {
		return C.tilert_kernel_create(x.pointer, device.pointer, raw, &pointer)
	})
	return newKernel(pointer, device, err)
}

// Compile gives an untuned artifact for Device.Load. The target, such as "sm_90a", need not be this machine's.
func (x *Context) Compile(target string, request Request) (artifact []byte, err error) {
	var c call
	c.use(&x.lifetime)
	name := c.text(target)
	err = request.run(&c, func(raw *C.tilert_request) *C.tilert_error {
		var compiled *C.tilert_artifact
		if e := C.tilert_artifact_compile(x.pointer, raw, name, &compiled); e != nil {
			return e
		}
		defer C.tilert_artifact_release(compiled)
		var bytes unsafe.Pointer
		var size C.size_t
		e := C.tilert_artifact_get_bytes(compiled, &bytes, &size)
		artifact = append(artifact, unsafe.Slice((*byte)(bytes), size)...)
		return e
	})
	return artifact, err
}

// Tuning says what to try.
type Tuning struct {
	Space       map[string][]string // The values of each parameter; by default the kernel's own.
	Sizes       map[string][]int64  // The values of each dynamic size to tune at.
	Constraints []string            // Python expressions that a candidate must satisfy.
	Budget      time.Duration       // For each combination of sizes; 0 is no limit.
}

func (t Tuning) raw(c *call) C.tilert_tune_options {
	var space []C.tilert_define_axis
	for name, values := range t.Space {
		first, count := texts(c, values)
		space = append(space, C.tilert_define_axis{c.text(name), first, count})
	}
	var sizes []C.tilert_size_axis
	for name, values := range t.Sizes {
		first, count := integers(c, values)
		sizes = append(sizes, C.tilert_size_axis{c.text(name), first, count})
	}
	raw := C.tilert_tune_options{struct_size: C.sizeof_tilert_tune_options, budget_seconds: C.double(t.Budget.Seconds())}
	raw.space, raw.space_count = array(c, space)
	raw.sizes, raw.size_count = array(c, sizes)
	raw.constraints, raw.constraint_count = texts(c, t.Constraints)
	return raw
}

// Tune gives a new kernel made of the winners. If ctx ends first it returns ctx's error, and a later call takes up from
// there.
func (x *Context) Tune(ctx context.Context, device *Device, request Request, tuning Tuning) (*Kernel, error) {
	var c call
	var job *C.tilert_job
	c.use(&x.lifetime, &device.lifetime)
	options := tuning.raw(&c)
	if err := request.run(&c, func(raw *C.tilert_request) *C.tilert_error {
		return C.tilert_job_tune_kernel(x.pointer, device.pointer, raw, &options, &job)
	}); err != nil {
		return nil, err
	}
	defer C.tilert_job_release(job)
	for ctx.Err() == nil {
		if C.tilert_job_wait(job, 0.02) != 0 {
			var pointer *C.tilert_kernel
			err := check(C.tilert_job_finish(job, &pointer))
			return newKernel(pointer, device, err)
		}
	}
	return nil, ctx.Err()
}
