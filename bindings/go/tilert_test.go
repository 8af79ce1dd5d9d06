package tilert

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
)

var scale = Request{Path: "../testdata/scale.py", Defines: map[string]string{"factor": "3"}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }

func open(t *testing.T, options Options) (*Context, *Device) {
	x, device := must(NewContext(options)), must(OpenDevice("cpu"))
	t.Cleanup(func() { x.Close(); device.Close() })
	return x, device
}

func run(kernel *Kernel, device *Device) ([]float32, error) {
	return runWith(LaunchOptions{}, kernel, device)
}

func runWith(options LaunchOptions, kernel *Kernel, device *Device) ([]float32, error) {
	buffer := must(device.Allocate(16))
	defer buffer.Close()
	values := []float32{1, 2, 0, 0}
	must(0, Write(buffer, values))
	x := Tensor{Buffer: buffer, DType: Float32, Shape: []int64{2}}
	y := Tensor{Buffer: buffer, Offset: 8, DType: Float32, Shape: []int64{2}}
	if err := kernel.Launch(options, x, y, 0.5); err != nil {
		return nil, err
	}
	return values[2:], Read(buffer, values)
}

func TestAnEngineMayBringItsOwnWorkspace(t *testing.T) {
	x, device := open(t, Options{})
	kernel := must(x.Kernel(device, Request{Path: "../testdata/staged.py"}))
	own := must(device.Allocate(256))
	options := LaunchOptions{WorkspaceAddress: uint64(uintptr(own.data)), WorkspaceBytes: 256, Dependent: true}
	if got := must(runWith(options, kernel, device)); !reflect.DeepEqual(got, []float32{0.5, 1}) {
		t.Errorf("got %v", got)
	}
}

func TestAnEnginesContextStreamAndMemoryReachTheDriver(t *testing.T) {
	log := os.Getenv("STAND_IN_LOG")
	if log == "" {
		t.Skip("it needs the stand-in driver")
	}
	const stream, x, y, room = 1 << 40, 1 << 41, 1 << 42, 1 << 43
	device := must(OpenDeviceIn("cuda", 201))
	kernel := must(must(NewContext(Options{})).Kernel(device, Request{Path: "../testdata/staged.py"}))
	at := func(address uint64) Tensor { return Tensor{Offset: address, DType: Float32, Shape: []int64{2}} }
	elsewhere := must(must(OpenDevice("cuda:0")).Allocate(256))
	if err := kernel.Launch(LaunchOptions{Workspace: elsewhere}, at(x), at(y), 2); !says(err, "another device") {
		t.Error(err)
	}
	must(0, kernel.Launch(LaunchOptions{Stream: stream, WorkspaceAddress: room, WorkspaceBytes: 256}, at(x), at(y), 2))
	must(0, device.Synchronize(stream))
	where := fmt.Sprint("in 201 on ", stream)
	want := strings.Repeat(fmt.Sprintln("launch", where, "of", x, y, room), 2) + fmt.Sprintln("wait", where)
	if got := string(must(os.ReadFile(log))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnArtifactIsLoadedFromMemory(t *testing.T) {
	x, device := open(t, Options{})
	artifact := must(x.Compile("cpu", scale))
	if got := must(run(must(device.Load(artifact)), device)); !reflect.DeepEqual(got, []float32{3.5, 6.5}) {
		t.Errorf("got %v", got)
	}
	if _, err := device.Load(artifact[:len(artifact)-1]); !says(err, "checksum") {
		t.Error(err)
	}
	if _, err := device.Load(nil); !says(err, "not a tilert artifact") {
		t.Error(err)
	}
}

func TestNoStringIsCutAtANul(t *testing.T) {
	x, device := open(t, Options{})
	for _, request := range []Request{
		{Path: scale.Path + "\x00.bak"},
		{Path: "k.py", Text: "x = 1\x00"},
		{Path: scale.Path, Defines: map[string]string{"factor": "3\x00 + 1"}},
	} {
		if _, err := x.Kernel(device, request); !says(err, "holds a NUL") {
			t.Error(err)
		}
	}
	if _, err := OpenDevice("cpu\x00"); !says(err, "holds a NUL") {
		t.Error(err)
	}
}

func TestGoroutinesShareAKernelUntilItIsClosed(t *testing.T) {
	x, device := open(t, Options{})
	kernel := must(x.Kernel(device, scale))
	x.Close()
	var started, ended sync.WaitGroup
	for i := 0; i < 8; i++ {
		started.Add(1)
		ended.Add(1)
		go func() {
			defer ended.Done()
			got, err := run(kernel, device)
			started.Done()
			for ; err == nil; got, err = run(kernel, device) {
				if !reflect.DeepEqual(got, []float32{3.5, 6.5}) {
					t.Errorf("got %v", got)
				}
			}
			if err != ErrClosed {
				t.Error(err)
			}
		}()
	}
	started.Wait()
	kernel.Close()
	ended.Wait()
}

func TestWrongArgumentsAreErrors(t *testing.T) {
	x, device := open(t, Options{})
	kernel := must(x.Kernel(device, scale))
	buffer := must(device.Allocate(16))
	right := Tensor{Buffer: buffer, DType: Float32, Shape: []int64{4}}
	for message, wrong := range map[string]any{
		"does not fit its buffer": Tensor{Buffer: buffer, Offset: 4, DType: Float32, Shape: []int64{4}},
		"'Y' has dtype int32":     Tensor{Buffer: buffer, DType: Int32, Shape: []int64{4}},
		"a string is not":         "y",
	} {
		if err := kernel.Launch(LaunchOptions{}, right, wrong, 0); !says(err, message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestErrorsHaveTheirKindAndPlace(t *testing.T) {
	x, device := open(t, Options{Frozen: true})
	if _, err := x.Kernel(device, scale); !errors.Is(err, ErrNotBuilt) {
		t.Error(err)
	}
	var mistake *Error
	_, err := x.Kernel(device, Request{Path: "k.py", Text: "x = (1 +* 2)"})
	if !errors.As(err, &mistake) || mistake.File != "k.py" || mistake.Column != 9 {
		t.Error(err)
	}
}

func TestTuningCanBeCancelledAndIsFoundAgain(t *testing.T) {
	x, device := open(t, Options{Store: t.TempDir() + "/store.db"})
	tuning := Tuning{Space: map[string][]string{"tile": {"0", "32"}}, Sizes: map[string][]int64{"n": {64}}}
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := x.Tune(cancelled, device, scale, tuning); err != context.Canceled {
		t.Error(err)
	}
	must(x.Tune(context.Background(), device, scale, tuning)).Close()
	if chosen := must(must(x.Kernel(device, scale)).ConfigurationAt(nil)); chosen["tile"] != "32" {
		t.Errorf("got %v", chosen)
	}
}
