// Package tilert compiles, tunes and launches TileLang kernels.
//
// Any goroutine may use any handle, and handles may be closed in any order: each keeps alive what it needs. The build
// tag tilert_runtime links libtilert-runtime, which has no compiler.
package tilert

// #cgo !tilert_runtime pkg-config: tilert
// #cgo tilert_runtime pkg-config: tilert-runtime
// #include <stdlib.h>
// #include <tilert.h>
import "C"

import (
	"errors"
	"strings"
	"sync"
	"unsafe"
)

// Error is a failure that the library reports.
type Error struct {
	Code    int    // A TILERT_ERROR_* of tilert.h.
	Message string // Ready to print, with the source line and any notes.
	File    string // The place in a kernel's source; Line is 0 if there is none.
	Line    int
	Column  int
}

func (e *Error) Error() string { return e.Message }

// Is lets errors.Is tell ErrNotBuilt and ErrDeviceLost.
func (e *Error) Is(target error) bool {
	return target == ErrNotBuilt && e.Code == C.TILERT_ERROR_NOT_BUILT ||
		target == ErrDeviceLost && e.Code == C.TILERT_ERROR_DEVICE_LOST
}

var (
	// ErrClosed is the result of using a handle after its Close.
	ErrClosed = errors.New("tilert: the handle is closed")
	// ErrNotBuilt matches the error for a kernel that is in no store and may not be compiled.
	ErrNotBuilt = errors.New("tilert: the kernel has not been built")
	// ErrDeviceLost matches the error after a fault on a GPU, which the process cannot use again.
	ErrDeviceLost = errors.New("tilert: the device is lost")
)

func check(e *C.tilert_error) error {
	if e == nil {
		return nil
	}
	defer C.tilert_error_free(e)
	return &Error{
		Code:    int(C.tilert_error_code(e)),
		Message: C.GoString(C.tilert_error_message(e)),
		File:    C.GoString(C.tilert_error_file(e)),
		Line:    int(C.tilert_error_line(e)),
		Column:  int(C.tilert_error_column(e)),
	}
}

// lifetime puts off a handle's release until the calls that use it have returned.
type lifetime struct {
	mutex   sync.Mutex
	users   int
	closed  bool
	release func()
}

// Close releases the handle, once nothing is using it. Closing again is harmless.
func (l *lifetime) Close() error {
	l.update(func() { l.closed = true })
	return nil
}

func (l *lifetime) update(change func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	change()
	if l.closed && l.users == 0 && l.release != nil {
		l.release()
		l.release = nil
	}
}

// call holds what one call into the library needs: the handles that it uses, and C memory, since cgo lets no struct
// point into Go's. Once it has an error, such as a closed handle, run does nothing but give that.
type call struct {
	held   []*lifetime
	memory []unsafe.Pointer
	err    error
}

func (c *call) use(handles ...*lifetime) {
	for _, handle := range handles {
		handle.update(func() {
			if handle.closed {
				c.err = ErrClosed
			}
			handle.users++
		})
	}
	c.held = append(c.held, handles...)
}

// run ends the call.
func (c *call) run(action func() *C.tilert_error) error {
	if c.err == nil {
		c.err = check(action())
	}
	for _, pointer := range c.memory {
		C.free(pointer)
	}
	for _, handle := range c.held {
		handle.update(func() { handle.users-- })
	}
	return c.err
}

// text gives NULL for the empty string. One with a NUL, at which C would end it, is an error of the call.
func (c *call) text(value string) *C.char {
	if value == "" {
		return nil
	}
	if strings.ContainsRune(value, 0) {
		c.err = errors.New("tilert: a string holds a NUL")
	}
	copied := C.CString(value)
	c.memory = append(c.memory, unsafe.Pointer(copied))
	return copied
}

// array copies values, which hold no Go pointer, into the call's memory.
func array[T any](c *call, values []T) (*T, C.size_t) {
	if len(values) == 0 {
		return nil, 0
	}
	pointer := C.calloc(C.size_t(len(values)), C.size_t(unsafe.Sizeof(values[0])))
	c.memory = append(c.memory, pointer)
	copy(unsafe.Slice((*T)(pointer), len(values)), values)
	return (*T)(pointer), C.size_t(len(values))
}

func integers(c *call, values []int64) (*C.int64_t, C.size_t) {
	first, count := array(c, values)
	return (*C.int64_t)(first), count
}

func texts(c *call, values []string) (**C.char, C.size_t) {
	var pointers []*C.char
	for _, value := range values {
		pointers = append(pointers, c.text(value))
	}
	return array(c, pointers)
}
