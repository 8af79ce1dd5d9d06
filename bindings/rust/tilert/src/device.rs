use std::marker::PhantomData;
use std::mem::{size_of, size_of_val};
use std::os::raw::c_void;
use std::ptr::null_mut;

use crate::error::check;
use crate::{sized, sys, text, Element, Handle, Kernel, Result, Strings, Tensor};

/// A CUDA stream; by default, the default one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stream(pub(crate) sys::tilert_stream);

impl Stream {
    /// # Safety
    /// It is a `CUstream` of the device's context, and lasts for as long as it is used here. Work on it is waited for
    /// with [`Device::synchronize`] before the buffers that it uses are read.
    pub unsafe fn from_raw(stream: *mut c_void) -> Self {
        Self(stream as u64)
    }
}

pub struct Device {
    pub(crate) handle: Handle<sys::tilert_device>,
    info: sys::tilert_device_info,
}

impl Device {
    /// `name` is "auto", "cpu", "cuda:0" or "sim:sm_90a", say.
    pub fn open(name: &str) -> Result<Self> {
        unsafe { Self::open_in(name, null_mut()) }
    }

    /// Works in an engine's own CUDA context, in place of the GPU's primary one.
    ///
    /// # Safety
    /// `cuda_context` is null, or a `CUcontext` that outlives the device and its kernels.
    pub unsafe fn open_in(name: &str, cuda_context: *mut c_void) -> Result<Self> {
        let mut strings = Strings::default();
        let name = strings.add(name)?;
        let options = sys::tilert_device_options { cuda_context, ..sized!(tilert_device_options) };
        let handle = Handle::new(sys::tilert_device_release, |out| sys::tilert_device_open(name, &options, out))?;
        let mut info = sized!(tilert_device_info);
        check(sys::tilert_device_get_info(handle.pointer, &mut info))?;
        Ok(Self { handle, info })
    }

    pub fn model(&self) -> String {
        unsafe { text(self.info.model.as_ptr()) }
    }

    /// What to put in a raw tensor on this device.
    pub fn memory(&self) -> sys::tilert_memory {
        self.info.memory
    }

    pub fn synchronize(&self, stream: Stream) -> Result<()> {
        check(unsafe { sys::tilert_device_synchronize(self.handle.pointer, stream.0) })
    }

    /// An artifact from [`Context::compile`](crate::Context::compile) or `tilert compile`, as from `include_bytes!`.
    pub fn load(&self, artifact: &[u8]) -> Result<Kernel> {
        let artifact = Handle::new(sys::tilert_artifact_release, |out| unsafe {
            sys::tilert_artifact_from_bytes(artifact.as_ptr().cast(), artifact.len(), out)
        })?;
        Kernel::new(self.memory(), |out| unsafe {
            sys::tilert_kernel_from_artifact(self.handle.pointer, artifact.pointer, out)
        })
    }

    pub fn upload<T: Element>(&self, elements: &[T]) -> Result<Buffer<'_, T>> {
        let mut buffer = Buffer { device: self, data: null_mut(), count: elements.len(), element: PhantomData };
        let (device, bytes) = (self.handle.pointer, size_of_val(elements));
        unsafe {
            check(sys::tilert_device_allocate(device, bytes, &mut buffer.data))?;
            check(sys::tilert_device_copy(device, buffer.data, elements.as_ptr().cast(), bytes, 0))?;
        }
        Ok(buffer)
    }
}

/// Elements in a device's memory.
pub struct Buffer<'d, T> {
    device: &'d Device,
    pub(crate) data: *mut c_void,
    pub(crate) count: usize,
    element: PhantomData<T>,
}

unsafe impl<T: Send> Send for Buffer<'_, T> {}
unsafe impl<T: Sync> Sync for Buffer<'_, T> {}

impl<T: Element> Buffer<'_, T> {
    pub fn tensor<'a>(&'a self, shape: &'a [i64]) -> Result<Tensor<'a>> {
        Tensor::dense::<T>(self.data, self.count, self.device.memory(), shape, false)
    }

    pub fn tensor_mut<'a>(&'a mut self, shape: &'a [i64]) -> Result<Tensor<'a>> {
        Tensor::dense::<T>(self.data, self.count, self.device.memory(), shape, true)
    }

    /// Waits for the default stream.
    pub fn download(&self) -> Result<Vec<T>> {
        let mut elements = Vec::<T>::with_capacity(self.count);
        let bytes = self.count * size_of::<T>();
        unsafe {
            check(sys::tilert_device_copy(
                self.device.handle.pointer,
                elements.as_mut_ptr().cast(),
                self.data,
                bytes,
                0,
            ))?;
            elements.set_len(self.count);
        }
        Ok(elements)
    }

    pub(crate) fn memory(&self) -> sys::tilert_memory {
        self.device.memory()
    }
}

impl<T> Drop for Buffer<'_, T> {
    fn drop(&mut self) {
        unsafe { sys::tilert_error_free(sys::tilert_device_deallocate(self.device.handle.pointer, self.data)) }
    }
}
