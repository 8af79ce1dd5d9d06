use std::os::raw::{c_char, c_void};
use std::path::Path;
use std::ptr::null;
use std::time::Duration;

use crate::error::check;
use crate::{sized, sys, text, Device, Handle, Job, Kernel, Result, Strings};

#[derive(Clone, Copy, Default)]
pub struct ContextOptions<'a> {
    /// The SQLite file that keeps compiled kernels and tuning results.
    pub store: Option<&'a Path>,
    /// One from `tilert pack`.
    pub shipped_store: Option<&'a Path>,
    /// Never compiles or tunes.
    pub frozen: bool,
    /// Told when work goes on, but not as asked: a store is locked, say.
    pub warn: Option<fn(&str)>,
}

pub struct Source(Handle<sys::tilert_source>);

impl Source {
    /// A file, or a standard kernel such as "std.gemm".
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_imports(path, &[])
    }

    pub fn open_with_imports(path: impl AsRef<Path>, folders: &[&Path]) -> Result<Self> {
        let mut strings = Strings::default();
        let path = strings.add(path.as_ref())?;
        let folders = folders.iter().map(|folder| strings.add(folder)).collect::<Result<Vec<_>>>()?;
        let options = sys::tilert_source_options {
            include_directories: folders.as_ptr(),
            include_directory_count: folders.len(),
            ..unsafe { sized!(tilert_source_options) }
        };
        Handle::new(sys::tilert_source_release, |out| unsafe { sys::tilert_source_from_file(path, &options, out) })
            .map(Self)
    }

    /// `name` stands for the path in messages.
    pub fn from_text(name: &str, text: &str) -> Result<Self> {
        let mut strings = Strings::default();
        let (name, text) = (strings.add(name)?, strings.add(text)?);
        Handle::new(sys::tilert_source_release, |out| unsafe { sys::tilert_source_from_text(name, text, null(), out) })
            .map(Self)
    }
}

/// Which kernel is meant.
pub struct Request<'a> {
    source: &'a Source,
    entry: String,
    defines: Vec<(String, String)>,
}

impl<'a> Request<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, entry: String::new(), defines: Vec::new() }
    }

    /// Needed only if the source has several.
    pub fn entry(mut self, name: &str) -> Self {
        self.entry = name.into();
        self
    }

    /// A compile-time parameter. The value is read as a Python expression or a bare word, so a truth is "True".
    pub fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    fn with_raw<T>(&self, action: impl FnOnce(&sys::tilert_request) -> Result<T>) -> Result<T> {
        let mut strings = Strings::default();
        let mut defines = Vec::new();
        for (name, value) in &self.defines {
            defines.push(sys::tilert_define { name: strings.add(name)?, value: strings.add(value)? });
        }
        action(&sys::tilert_request {
            source: self.source.0.pointer,
            entry: strings.add(&self.entry)?,
            defines: defines.as_ptr(),
            define_count: defines.len(),
            ..unsafe { sized!(tilert_request) }
        })
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tuning<'a> {
    /// The values to try for each parameter; by default the kernel's own.
    pub space: &'a [(&'a str, &'a [&'a str])],
    /// The values of each dynamic size to tune at.
    pub sizes: &'a [(&'a str, &'a [i64])],
    /// For each combination of sizes.
    pub budget: Option<Duration>,
}

pub struct Context(Handle<sys::tilert_context>);

unsafe extern "C" fn forward_warning(warn: *mut c_void, level: i32, message: *const c_char) {
    if level == sys::TILERT_LOG_WARNING {
        let (warn, message) = (std::mem::transmute::<*mut c_void, fn(&str)>(warn), text(message));
        // A panic may not unwind into the library.
        let _ = std::panic::catch_unwind(|| warn(&message));
    }
}

impl Context {
    pub fn new(options: ContextOptions) -> Result<Self> {
        let mut strings = Strings::default();
        let mut raw = unsafe { sized!(tilert_context_options) };
        raw.store_path = options.store.map_or(Ok(null()), |path| strings.add(path))?;
        raw.shipped_store_path = options.shipped_store.map_or(Ok(null()), |path| strings.add(path))?;
        raw.flags = if options.frozen { sys::TILERT_CONTEXT_FROZEN } else { 0 };
        if let Some(warn) = options.warn {
            raw.log = Some(forward_warning);
            raw.log_user_data = warn as *mut c_void;
        }
        Handle::new(sys::tilert_context_release, |out| unsafe { sys::tilert_context_create(&raw, out) }).map(Self)
    }

    /// In its tuned configurations, if a store has any.
    pub fn kernel(&self, device: &Device, request: &Request) -> Result<Kernel> {
        request.with_raw(|raw| {
            Kernel::new(device.memory(), |out| unsafe {
                sys::tilert_kernel_create(self.0.pointer, device.handle.pointer, raw, out)
            })
        })
    }

    /// An untuned artifact for [`Device::load`]. The target, such as "sm_90a", need not be this machine's.
    pub fn compile(&self, target: &str, request: &Request) -> Result<Vec<u8>> {
        let mut strings = Strings::default();
        let target = strings.add(target)?;
        let artifact = request.with_raw(|raw| {
            Handle::new(sys::tilert_artifact_release, |out| unsafe {
                sys::tilert_artifact_compile(self.0.pointer, raw, target, out)
            })
        })?;
        let (mut bytes, mut size) = (null(), 0);
        unsafe {
            check(sys::tilert_artifact_get_bytes(artifact.pointer, &mut bytes, &mut size))?;
            Ok(std::slice::from_raw_parts(bytes.cast(), size).to_vec())
        }
    }

    /// Starts tuning in the background.
    pub fn tune(&self, device: &Device, request: &Request, tuning: Tuning) -> Result<Job> {
        let mut strings = Strings::default();
        let (mut lists, mut space, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        for (name, values) in tuning.space {
            let list = values.iter().map(|value| strings.add(value)).collect::<Result<Vec<_>>>()?;
            space.push(sys::tilert_define_axis {
                name: strings.add(name)?,
                values: list.as_ptr(),
                value_count: list.len(),
            });
            lists.push(list);
        }
        for (name, values) in tuning.sizes {
            sizes.push(sys::tilert_size_axis {
                name: strings.add(name)?,
                values: values.as_ptr(),
                value_count: values.len(),
            });
        }
        let options = sys::tilert_tune_options {
            space: space.as_ptr(),
            space_count: space.len(),
            sizes: sizes.as_ptr(),
            size_count: sizes.len(),
            budget_seconds: tuning.budget.map_or(0.0, |budget| budget.as_secs_f64().max(f64::MIN_POSITIVE)),
            ..unsafe { sized!(tilert_tune_options) }
        };
        let handle = request.with_raw(|raw| {
            Handle::new(sys::tilert_job_release, |out| unsafe {
                sys::tilert_job_tune_kernel(self.0.pointer, device.handle.pointer, raw, &options, out)
            })
        })?;
        Ok(Job { handle, memory: device.memory() })
    }
}
