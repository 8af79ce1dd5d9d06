use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::raw::c_void;
use std::time::Duration;

use crate::error::check;
use crate::{sized, sys, text, Buffer, Error, Handle, Result, Stream, Strings, Tensor};

/// No kernel has more.
const MOST_PARAMETERS: usize = 128;

pub enum Argument<'a> {
    Tensor(Tensor<'a>),
    Integer(i64),
    Real(f64),
    /// For a tensor that the kernel never touches.
    Absent,
}

impl<'a> From<Tensor<'a>> for Argument<'a> {
    fn from(tensor: Tensor<'a>) -> Self {
        Self::Tensor(tensor)
    }
}

/// Scratch memory, which one launch has to itself.
pub struct Workspace<'a> {
    address: *mut c_void,
    bytes: usize,
    memory: sys::tilert_memory,
    borrow: PhantomData<&'a mut [u8]>,
}

impl Workspace<'_> {
    /// # Safety
    /// These bytes are in `memory`, and nothing else uses them until the launch has finished.
    pub unsafe fn from_raw(address: *mut c_void, bytes: usize, memory: sys::tilert_memory) -> Self {
        Self { address, bytes, memory, borrow: PhantomData }
    }
}

impl<'a> From<&'a mut Buffer<'_, u8>> for Workspace<'a> {
    fn from(buffer: &'a mut Buffer<'_, u8>) -> Self {
        unsafe { Self::from_raw(buffer.data, buffer.count, buffer.memory()) }
    }
}

#[derive(Default)]
pub struct LaunchOptions<'a> {
    pub stream: Stream,
    /// Of at least [`Kernel::workspace_at`] bytes.
    pub workspace: Option<Workspace<'a>>,
    /// Lets a kernel that calls `T.pdl_sync` start before the previous one on the stream has finished.
    pub dependent: bool,
}

/// Loaded on a device, and immutable.
pub struct Kernel {
    handle: Handle<sys::tilert_kernel>,
    memory: sys::tilert_memory,
    /// By parameter: its name, if the kernel writes it.
    written: Vec<Option<String>>,
}

impl Kernel {
    pub(crate) fn new(
        memory: sys::tilert_memory,
        make: impl FnOnce(*mut *mut sys::tilert_kernel) -> *mut sys::tilert_error,
    ) -> Result<Self> {
        let handle = Handle::new(sys::tilert_kernel_release, make)?;
        let mut written = Vec::new();
        unsafe {
            let (mut kernel, mut parameter) = (sized!(tilert_kernel_info), sized!(tilert_parameter_info));
            check(sys::tilert_kernel_get_info(handle.pointer, &mut kernel))?;
            for index in 0..kernel.parameter_count {
                check(sys::tilert_kernel_get_parameter(handle.pointer, index, &mut parameter))?;
                written.push((parameter.flags & sys::TILERT_PARAMETER_WRITTEN != 0).then(|| text(parameter.name)));
            }
        }
        Ok(Self { handle, memory, written })
    }

    /// Takes one argument for each parameter, outputs included. It allocates nothing. On a GPU it returns once the work
    /// is queued. The arguments are borrowed mutably, since the kernel writes through some.
    pub fn launch(&self, arguments: &mut [Argument], options: LaunchOptions) -> Result<()> {
        if arguments.len() > MOST_PARAMETERS {
            return Err(Error::invalid("no kernel takes that many arguments"));
        }
        let mut raw = [MaybeUninit::<sys::tilert_argument>::uninit(); MOST_PARAMETERS];
        for (index, argument) in arguments.iter().enumerate() {
            let none = sys::tilert_argument {
                kind: sys::TILERT_ARGUMENT_TENSOR,
                tensor: std::ptr::null(),
                integer: 0,
                real: 0.0,
            };
            raw[index].write(match (argument, self.written.get(index)) {
                (Argument::Tensor(Tensor { is_writable: false, .. }), Some(Some(name))) => {
                    return Err(Error::invalid(&format!(
                        "argument '{name}' is written, so it must be borrowed mutably"
                    )))
                }
                (Argument::Absent, _) => none,
                (Argument::Tensor(tensor), _) => sys::tilert_argument { tensor: &tensor.raw, ..none },
                (&Argument::Integer(integer), _) => {
                    sys::tilert_argument { kind: sys::TILERT_ARGUMENT_INTEGER, integer, ..none }
                }
                (&Argument::Real(real), _) => sys::tilert_argument { kind: sys::TILERT_ARGUMENT_REAL, real, ..none },
            });
        }
        let mut launch =
            sys::tilert_launch_options { stream: options.stream.0, ..unsafe { sized!(tilert_launch_options) } };
        launch.flags = if options.dependent { sys::TILERT_LAUNCH_DEPENDENT } else { 0 };
        if let Some(workspace) = options.workspace {
            if (workspace.memory.kind, workspace.memory.ordinal) != (self.memory.kind, self.memory.ordinal) {
                return Err(Error::invalid("the workspace is on another device"));
            }
            (launch.workspace, launch.workspace_bytes) = (workspace.address, workspace.bytes);
        }
        check(unsafe { sys::tilert_kernel_launch(self.handle.pointer, raw.as_ptr().cast(), arguments.len(), &launch) })
    }

    /// The bytes that a launch at these sizes needs. Most kernels need none.
    pub fn workspace_at(&self, sizes: &[(&str, i64)]) -> Result<usize> {
        self.ask(sys::tilert_kernel_workspace_at, sizes)
    }

    /// What tuning chose for a launch at these sizes; nothing if the kernel has its defaults.
    pub fn configuration_at(&self, sizes: &[(&str, i64)]) -> Result<Vec<(String, String)>> {
        let index = self.ask(sys::tilert_kernel_configuration_at, sizes)?;
        unsafe {
            let mut info = sized!(tilert_configuration_info);
            check(sys::tilert_kernel_get_configuration(self.handle.pointer, index, &mut info))?;
            Ok((0..info.define_count)
                .map(|at| *info.defines.add(at))
                .map(|one| (text(one.name), text(one.value)))
                .collect())
        }
    }

    /// For all else that `tilert.h` offers. It lasts as long as this kernel.
    pub fn as_raw(&self) -> *const sys::tilert_kernel {
        self.handle.pointer
    }

    fn ask(&self, question: Question, sizes: &[(&str, i64)]) -> Result<usize> {
        let mut strings = Strings::default();
        let sizes = sizes
            .iter()
            .map(|&(name, value)| Ok(sys::tilert_size { name: strings.add(name)?, value }))
            .collect::<Result<Vec<_>>>()?;
        let mut answer = 0;
        check(unsafe { question(self.handle.pointer, sizes.as_ptr(), sizes.len(), &mut answer) })?;
        Ok(answer)
    }
}

type Question = unsafe extern "C" fn(
    *const sys::tilert_kernel,
    *const sys::tilert_size,
    usize,
    *mut usize,
) -> *mut sys::tilert_error;

/// Tuning in the background. Dropping it cancels it.
pub struct Job {
    pub(crate) handle: Handle<sys::tilert_job>,
    pub(crate) memory: sys::tilert_memory,
}

impl Job {
    /// Whether it has ended by then.
    pub fn wait(&self, timeout: Duration) -> bool {
        unsafe { sys::tilert_job_wait(self.handle.pointer, timeout.as_secs_f64()) != 0 }
    }

    /// The trials so far, and about how many there will be.
    pub fn progress(&self) -> Result<(usize, usize)> {
        let mut info = unsafe { sized!(tilert_job_info) };
        check(unsafe { sys::tilert_job_get_info(self.handle.pointer, &mut info) })?;
        Ok((info.done, info.total))
    }

    pub fn cancel(&self) {
        unsafe { sys::tilert_job_cancel(self.handle.pointer) }
    }

    /// Waits for the kernel that is made of the winners.
    pub fn finish(self) -> Result<Kernel> {
        Kernel::new(self.memory, |out| unsafe { sys::tilert_job_finish(self.handle.pointer, out) })
    }
}
