//! Compiles, tunes and launches TileLang kernels. `examples/gemm.rs` is a whole program.
//!
//! Every handle is `Send` and `Sync`, and keeps alive whatever it needs. A kernel's source, an artifact and a store hold
//! code that will run in this process, so they must be as trusted as a library is.

mod context;
mod device;
mod error;
mod kernel;
mod tensor;

pub use context::{Context, ContextOptions, Request, Source, Tuning};
pub use device::{Buffer, Device, Stream};
pub use error::{Error, Result};
pub use kernel::{Argument, Job, Kernel, LaunchOptions, Workspace};
pub use tensor::{Element, Tensor};
pub use tilert_sys as sys;

use std::ffi::{CStr, CString};
use std::os::raw::c_char;

/// Owns one of the library's handles, all of which any thread may use.
struct Handle<T> {
    pointer: *mut T,
    release: unsafe extern "C" fn(*mut T),
}

unsafe impl<T> Send for Handle<T> {}
unsafe impl<T> Sync for Handle<T> {}

impl<T> Handle<T> {
    fn new(
        release: unsafe extern "C" fn(*mut T),
        make: impl FnOnce(*mut *mut T) -> *mut sys::tilert_error,
    ) -> Result<Self> {
        let mut pointer = std::ptr::null_mut();
        error::check(make(&mut pointer))?;
        Ok(Self { pointer, release })
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        unsafe { (self.release)(self.pointer) }
    }
}

/// One of the header's structs that start with their size, with every other field zero.
macro_rules! sized {
    ($name:ident) => {
        $crate::sys::$name { struct_size: std::mem::size_of::<$crate::sys::$name>(), ..std::mem::zeroed() }
    };
}
use sized;

/// Keeps C strings for the length of a call.
#[derive(Default)]
struct Strings(Vec<CString>);

impl Strings {
    fn add(&mut self, text: impl AsRef<std::ffi::OsStr>) -> Result<*const c_char> {
        use std::os::unix::ffi::OsStrExt;
        let owned = CString::new(text.as_ref().as_bytes()).map_err(|_| Error::invalid("a string holds a NUL"))?;
        self.0.push(owned);
        Ok(self.0[self.0.len() - 1].as_ptr())
    }
}

unsafe fn text(pointer: *const c_char) -> String {
    CStr::from_ptr(pointer).to_string_lossy().into_owned()
}
