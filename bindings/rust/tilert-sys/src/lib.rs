//! The declarations of `tilert.h`, which says what each means. The crate `tilert` is the safe way to use them.

#![allow(non_camel_case_types)]

use std::os::raw::{c_char, c_void};

pub const TILERT_CAN_COMPILE: u64 = 1;
pub const TILERT_CAN_TUNE: u64 = 2;

pub const TILERT_OK: i32 = 0;
pub const TILERT_ERROR_INVALID_ARGUMENT: i32 = 1;
pub const TILERT_ERROR_COMPILE: i32 = 2;
pub const TILERT_ERROR_DOES_NOT_FIT: i32 = 3;
pub const TILERT_ERROR_UNSUPPORTED: i32 = 4;
pub const TILERT_ERROR_NOT_FOUND: i32 = 5;
pub const TILERT_ERROR_IO: i32 = 6;
pub const TILERT_ERROR_OUT_OF_MEMORY: i32 = 7;
pub const TILERT_ERROR_DEVICE: i32 = 8;
pub const TILERT_ERROR_DRIVER_TOO_OLD: i32 = 9;
pub const TILERT_ERROR_DEVICE_LOST: i32 = 10;
pub const TILERT_ERROR_KERNEL_FAULT: i32 = 11;
pub const TILERT_ERROR_NOT_BUILT: i32 = 12;
pub const TILERT_ERROR_CANCELLED: i32 = 13;
pub const TILERT_ERROR_INTERNAL: i32 = 14;

pub const TILERT_LOG_WARNING: i32 = 1;
pub const TILERT_LOG_INFO: i32 = 2;
pub const TILERT_LOG_REMARK: i32 = 3;

pub const TILERT_CONTEXT_FROZEN: u64 = 1;
pub const TILERT_CONTEXT_COMPILE_IN_WORKER: u64 = 2;

pub const TILERT_DTYPE_INT: u8 = 0;
pub const TILERT_DTYPE_UINT: u8 = 1;
pub const TILERT_DTYPE_FLOAT: u8 = 2;
pub const TILERT_DTYPE_BFLOAT: u8 = 4;
pub const TILERT_DTYPE_BOOL: u8 = 6;
pub const TILERT_DTYPE_FLOAT8_E3M4: u8 = 7;
pub const TILERT_DTYPE_FLOAT8_E4M3B11FNUZ: u8 = 9;
pub const TILERT_DTYPE_FLOAT8_E4M3FN: u8 = 10;
pub const TILERT_DTYPE_FLOAT8_E4M3FNUZ: u8 = 11;
pub const TILERT_DTYPE_FLOAT8_E5M2: u8 = 12;
pub const TILERT_DTYPE_FLOAT8_E5M2FNUZ: u8 = 13;
pub const TILERT_DTYPE_FLOAT8_E8M0FNU: u8 = 14;
pub const TILERT_DTYPE_FLOAT6_E2M3FN: u8 = 15;
pub const TILERT_DTYPE_FLOAT6_E3M2FN: u8 = 16;
pub const TILERT_DTYPE_FLOAT4_E2M1FN: u8 = 17;

pub const TILERT_MEMORY_HOST: i32 = 1;
pub const TILERT_MEMORY_CUDA: i32 = 2;
pub const TILERT_MEMORY_CUDA_PINNED: i32 = 3;
pub const TILERT_MEMORY_ROCM: i32 = 10;
pub const TILERT_MEMORY_ROCM_PINNED: i32 = 11;
pub const TILERT_MEMORY_CUDA_MANAGED: i32 = 13;

pub const TILERT_REQUEST_UNTUNED: u64 = 1;
pub const TILERT_REQUEST_NO_GENERAL_VARIANT: u64 = 2;
pub const TILERT_REQUEST_PLAIN: u64 = 4;

pub const TILERT_PARAMETER_TENSOR: u64 = 1;
pub const TILERT_PARAMETER_READ: u64 = 2;
pub const TILERT_PARAMETER_WRITTEN: u64 = 4;
pub const TILERT_PARAMETER_OUTPUT: u64 = 8;

pub const TILERT_ORIGIN_DEFAULT: i32 = 0;
pub const TILERT_ORIGIN_TUNED: i32 = 1;
pub const TILERT_ORIGIN_TUNED_ARCHITECTURE: i32 = 2;
pub const TILERT_ORIGIN_PINNED: i32 = 3;

pub const TILERT_ARGUMENT_TENSOR: i64 = 0;
pub const TILERT_ARGUMENT_INTEGER: i64 = 1;
pub const TILERT_ARGUMENT_REAL: i64 = 2;

pub const TILERT_LAUNCH_DEPENDENT: u64 = 1;

pub const TILERT_TRIAL_TIMED: i64 = 0;
pub const TILERT_TRIAL_DOES_NOT_FIT: i64 = 1;
pub const TILERT_TRIAL_COMPILE_FAILED: i64 = 2;
pub const TILERT_TRIAL_WRONG_RESULT: i64 = 3;
pub const TILERT_TRIAL_FAULTED: i64 = 4;
pub const TILERT_TRIAL_SKIPPED: i64 = 5;
pub const TILERT_TRIAL_TIMED_OUT: i64 = 6;

pub const TILERT_INPUT_TENSOR: i64 = 0;
pub const TILERT_INPUT_EXPECTED: i64 = 1;
pub const TILERT_INPUT_RANGE: i64 = 2;
pub const TILERT_INPUT_INTEGER: i64 = 3;
pub const TILERT_INPUT_REAL: i64 = 4;

pub const TILERT_TUNE_IN_PROCESS: u64 = 1;
pub const TILERT_TUNE_AGAIN: u64 = 2;
pub const TILERT_TUNE_ALLOW_WEAK_REFERENCE: u64 = 4;
pub const TILERT_TUNE_ONLY_THESE_SIZES: u64 = 8;

pub const TILERT_PACKED_INTEGER: i64 = 0;
pub const TILERT_PACKED_REAL: i64 = 1;
pub const TILERT_PACKED_ADDRESS: i64 = 2;

pub type tilert_stream = u64;
pub type tilert_log_callback = Option<unsafe extern "C" fn(user_data: *mut c_void, level: i32, message: *const c_char)>;
pub type tilert_miss_callback =
    Option<unsafe extern "C" fn(user_data: *mut c_void, miss: *const tilert_miss) -> *const tilert_artifact>;
pub type tilert_extern_function = Option<unsafe extern "C" fn()>;
pub type tilert_packed_callback = Option<
    unsafe extern "C" fn(
        user_data: *mut c_void,
        arguments: *const tilert_packed_value,
        count: usize,
        result: *mut tilert_packed_value,
    ) -> i32,
>;
pub type tilert_tune_callback =
    Option<unsafe extern "C" fn(user_data: *mut c_void, progress: *const tilert_tune_progress) -> i32>;

#[repr(C)]
pub struct tilert_error {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_context {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_artifact {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_device {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_source {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_kernel {
    _opaque: [u8; 0],
}

#[repr(C)]
pub struct tilert_job {
    _opaque: [u8; 0],
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_define {
    pub name: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_miss {
    pub struct_size: usize,
    pub entry: *const c_char,
    pub target: *const c_char,
    pub defines: *const tilert_define,
    pub define_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_context_options {
    pub struct_size: usize,
    pub store_path: *const c_char,
    pub log: tilert_log_callback,
    pub log_user_data: *mut c_void,
    pub flags: u64,
    pub shipped_store_path: *const c_char,
    pub store_max_bytes: i64,
    pub on_miss: tilert_miss_callback,
    pub miss_user_data: *mut c_void,
    pub worker_path: *const c_char,
    pub worker_memory_bytes: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_dtype {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_memory {
    pub kind: i32,
    pub ordinal: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_tensor {
    pub data: *mut c_void,
    pub memory: tilert_memory,
    pub rank: i32,
    pub dtype: tilert_dtype,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_device_options {
    pub struct_size: usize,
    pub cuda_context: *mut c_void,
    pub max_multiprocessors: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_device_info {
    pub struct_size: usize,
    pub name: [c_char; 32],
    pub model: [c_char; 128],
    pub target: [c_char; 32],
    pub memory: tilert_memory,
    pub multiprocessors: i64,
    pub memory_bytes: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_module {
    pub name: *const c_char,
    pub text: *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_source_options {
    pub struct_size: usize,
    pub include_directories: *const *const c_char,
    pub include_directory_count: usize,
    pub modules: *const tilert_module,
    pub module_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_entry_info {
    pub struct_size: usize,
    pub name: *const c_char,
    pub line: i64,
    pub defines: *const tilert_define,
    pub define_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_size {
    pub name: *const c_char,
    pub value: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_configuration {
    pub defines: *const tilert_define,
    pub define_count: usize,
    pub sizes: *const tilert_size,
    pub size_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_request {
    pub struct_size: usize,
    pub source: *const tilert_source,
    pub entry: *const c_char,
    pub defines: *const tilert_define,
    pub define_count: usize,
    pub flags: u64,
    pub pinned: *const tilert_configuration,
    pub pinned_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_kernel_info {
    pub struct_size: usize,
    pub name: *const c_char,
    pub target: *const c_char,
    pub parameter_count: usize,
    pub configuration_count: usize,
    pub size_names: *const *const c_char,
    pub size_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_parameter_info {
    pub struct_size: usize,
    pub name: *const c_char,
    pub flags: u64,
    pub dtype: tilert_dtype,
    pub rank: i32,
    pub shape: *const i64,
    pub shape_text: *const *const c_char,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_configuration_info {
    pub struct_size: usize,
    pub defines: *const tilert_define,
    pub define_count: usize,
    pub sizes: *const tilert_size,
    pub size_count: usize,
    pub device_model: *const c_char,
    pub microseconds: f64,
    pub origin: i32,
    pub compiled: i32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_packed_value {
    pub kind: i64,
    pub integer: i64,
    pub real: f64,
    pub address: *mut c_void,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_argument {
    pub kind: i64,
    pub tensor: *const tilert_tensor,
    pub integer: i64,
    pub real: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_launch_options {
    pub struct_size: usize,
    pub stream: tilert_stream,
    pub workspace: *mut c_void,
    pub workspace_bytes: usize,
    pub flags: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_define_axis {
    pub name: *const c_char,
    pub values: *const *const c_char,
    pub value_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_size_axis {
    pub name: *const c_char,
    pub values: *const i64,
    pub value_count: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_tune_progress {
    pub struct_size: usize,
    pub sizes: *const tilert_size,
    pub size_count: usize,
    pub defines: *const tilert_define,
    pub define_count: usize,
    pub status: i64,
    pub microseconds: f64,
    pub reason: *const c_char,
    pub done: usize,
    pub total: usize,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_tune_input {
    pub name: *const c_char,
    pub kind: i64,
    pub tensor: *const tilert_tensor,
    pub low: f64,
    pub high: f64,
    pub integer: i64,
    pub real: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_tune_options {
    pub struct_size: usize,
    pub space: *const tilert_define_axis,
    pub space_count: usize,
    pub sizes: *const tilert_size_axis,
    pub size_count: usize,
    pub budget_seconds: f64,
    pub progress: tilert_tune_callback,
    pub progress_user_data: *mut c_void,
    pub flags: u64,
    pub constraints: *const *const c_char,
    pub constraint_count: usize,
    pub inputs: *const tilert_tune_input,
    pub input_count: usize,
    pub timeout_seconds: f64,
    pub tolerance: f64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tilert_job_info {
    pub struct_size: usize,
    pub done: usize,
    pub total: usize,
}

extern "C" {
    pub fn tilert_version() -> u32;
    pub fn tilert_version_string() -> *const c_char;
    pub fn tilert_capabilities() -> u64;
    pub fn tilert_error_code(error: *const tilert_error) -> i32;
    pub fn tilert_error_message(error: *const tilert_error) -> *const c_char;
    pub fn tilert_error_file(error: *const tilert_error) -> *const c_char;
    pub fn tilert_error_line(error: *const tilert_error) -> i32;
    pub fn tilert_error_column(error: *const tilert_error) -> i32;
    pub fn tilert_error_free(error: *mut tilert_error);
    pub fn tilert_context_create(
        options: *const tilert_context_options,
        out_context: *mut *mut tilert_context,
    ) -> *mut tilert_error;
    pub fn tilert_context_release(context: *mut tilert_context);
    pub fn tilert_device_count(out_count: *mut usize) -> *mut tilert_error;
    pub fn tilert_device_describe(index: usize, out_info: *mut tilert_device_info) -> *mut tilert_error;
    pub fn tilert_device_open(
        name: *const c_char,
        options: *const tilert_device_options,
        out_device: *mut *mut tilert_device,
    ) -> *mut tilert_error;
    pub fn tilert_device_release(device: *mut tilert_device);
    pub fn tilert_device_get_info(device: *const tilert_device, out_info: *mut tilert_device_info)
        -> *mut tilert_error;
    pub fn tilert_device_allocate(
        device: *mut tilert_device,
        bytes: usize,
        out_address: *mut *mut c_void,
    ) -> *mut tilert_error;
    pub fn tilert_device_deallocate(device: *mut tilert_device, address: *mut c_void) -> *mut tilert_error;
    pub fn tilert_device_copy(
        device: *mut tilert_device,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        stream: tilert_stream,
    ) -> *mut tilert_error;
    pub fn tilert_device_synchronize(device: *mut tilert_device, stream: tilert_stream) -> *mut tilert_error;
    pub fn tilert_device_trim(device: *mut tilert_device) -> *mut tilert_error;
    pub fn tilert_device_register_extern(
        device: *mut tilert_device,
        name: *const c_char,
        function: tilert_extern_function,
    ) -> *mut tilert_error;
    pub fn tilert_device_register_packed(
        device: *mut tilert_device,
        name: *const c_char,
        callback: tilert_packed_callback,
        user_data: *mut c_void,
    ) -> *mut tilert_error;
    pub fn tilert_source_from_file(
        path: *const c_char,
        options: *const tilert_source_options,
        out_source: *mut *mut tilert_source,
    ) -> *mut tilert_error;
    pub fn tilert_source_from_text(
        name: *const c_char,
        text: *const c_char,
        options: *const tilert_source_options,
        out_source: *mut *mut tilert_source,
    ) -> *mut tilert_error;
    pub fn tilert_source_release(source: *mut tilert_source);
    pub fn tilert_standard_kernel_name(index: usize) -> *const c_char;
    pub fn tilert_source_entry_count(source: *const tilert_source) -> usize;
    pub fn tilert_source_get_entry(
        source: *const tilert_source,
        index: usize,
        out_info: *mut tilert_entry_info,
    ) -> *mut tilert_error;
    pub fn tilert_artifact_compile(
        context: *mut tilert_context,
        request: *const tilert_request,
        target: *const c_char,
        out_artifact: *mut *mut tilert_artifact,
    ) -> *mut tilert_error;
    pub fn tilert_artifact_get_bytes(
        artifact: *const tilert_artifact,
        out_bytes: *mut *const c_void,
        out_size: *mut usize,
    ) -> *mut tilert_error;
    pub fn tilert_artifact_from_bytes(
        bytes: *const c_void,
        size: usize,
        out_artifact: *mut *mut tilert_artifact,
    ) -> *mut tilert_error;
    pub fn tilert_artifact_release(artifact: *mut tilert_artifact);
    pub fn tilert_kernel_create(
        context: *mut tilert_context,
        device: *mut tilert_device,
        request: *const tilert_request,
        out_kernel: *mut *mut tilert_kernel,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_from_artifact(
        device: *mut tilert_device,
        artifact: *const tilert_artifact,
        out_kernel: *mut *mut tilert_kernel,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_release(kernel: *mut tilert_kernel);
    pub fn tilert_kernel_get_info(kernel: *const tilert_kernel, out_info: *mut tilert_kernel_info)
        -> *mut tilert_error;
    pub fn tilert_kernel_get_parameter(
        kernel: *const tilert_kernel,
        index: usize,
        out_info: *mut tilert_parameter_info,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_get_configuration(
        kernel: *const tilert_kernel,
        index: usize,
        out_info: *mut tilert_configuration_info,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_configuration_at(
        kernel: *const tilert_kernel,
        sizes: *const tilert_size,
        size_count: usize,
        out_index: *mut usize,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_shape_at(
        kernel: *const tilert_kernel,
        sizes: *const tilert_size,
        size_count: usize,
        parameter: usize,
        capacity: usize,
        out_shape: *mut i64,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_workspace_at(
        kernel: *const tilert_kernel,
        sizes: *const tilert_size,
        size_count: usize,
        out_bytes: *mut usize,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_launch(
        kernel: *const tilert_kernel,
        arguments: *const tilert_argument,
        argument_count: usize,
        options: *const tilert_launch_options,
    ) -> *mut tilert_error;
    pub fn tilert_kernel_tune(
        context: *mut tilert_context,
        device: *mut tilert_device,
        request: *const tilert_request,
        options: *const tilert_tune_options,
        out_kernel: *mut *mut tilert_kernel,
    ) -> *mut tilert_error;
    pub fn tilert_job_create_kernel(
        context: *mut tilert_context,
        device: *mut tilert_device,
        request: *const tilert_request,
        out_job: *mut *mut tilert_job,
    ) -> *mut tilert_error;
    pub fn tilert_job_tune_kernel(
        context: *mut tilert_context,
        device: *mut tilert_device,
        request: *const tilert_request,
        options: *const tilert_tune_options,
        out_job: *mut *mut tilert_job,
    ) -> *mut tilert_error;
    pub fn tilert_job_wait(job: *const tilert_job, seconds: f64) -> i32;
    pub fn tilert_job_cancel(job: *mut tilert_job);
    pub fn tilert_job_get_info(job: *const tilert_job, out_info: *mut tilert_job_info) -> *mut tilert_error;
    pub fn tilert_job_finish(job: *mut tilert_job, out_kernel: *mut *mut tilert_kernel) -> *mut tilert_error;
    pub fn tilert_job_release(job: *mut tilert_job);
}
