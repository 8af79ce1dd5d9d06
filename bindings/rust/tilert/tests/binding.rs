use std::path::Path;
use std::sync::Mutex;

use tilert::{sys, Argument, Context, ContextOptions, Device, Kernel, Request, Result, Source, Tensor, Tuning};
use tilert::{LaunchOptions, Stream, Workspace};

fn scale() -> Source {
    Source::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/scale.py")).unwrap()
}

fn staged() -> Source {
    Source::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/staged.py")).unwrap()
}

fn compile(options: ContextOptions) -> Result<Kernel> {
    Context::new(options)?.kernel(&Device::open("cpu")?, &Request::new(&scale()).define("factor", 3))
}

fn run(kernel: &Kernel, x: &[f32]) -> Result<Vec<f32>> {
    let (mut y, shape) = (vec![0.0; x.len()], [x.len() as i64]);
    let (input, output) = (Tensor::from_slice(x, &shape)?, Tensor::from_mut_slice(&mut y, &shape)?);
    kernel.launch(&mut [input.into(), output.into(), Argument::Real(0.5)], Default::default())?;
    Ok(y)
}

#[test]
fn threads_share_a_kernel_that_outlives_its_makers() {
    let kernel = compile(Default::default()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(run(&kernel, &[1.0, 2.0]).unwrap(), [3.5, 6.5]));
        }
    });
}

#[test]
fn a_shared_borrow_is_never_written() -> Result<()> {
    let tensor = || Tensor::from_slice(&[1.0_f32], &[1]).map(Argument::from);
    let refusal =
        compile(Default::default())?.launch(&mut [tensor()?, tensor()?, Argument::Integer(0)], Default::default());
    assert!(refusal.unwrap_err().message.contains("'Y' is written"));
    assert!(Tensor::from_slice(&[1.0_f32], &[2]).is_err());
    Ok(())
}

#[test]
fn an_engine_may_bring_its_own_workspace() -> Result<()> {
    #[repr(align(256))]
    struct Aligned([f32; 64]);
    let device = Device::open("cpu")?;
    let kernel = Context::new(Default::default())?.kernel(&device, &Request::new(&staged()))?;
    let (mut own, mut y) = (Aligned([0.0; 64]), [0.0_f32; 2]);
    let workspace = Some(unsafe { Workspace::from_raw(own.0.as_mut_ptr().cast(), 256, device.memory()) });
    let (input, output) = (Tensor::from_slice(&[1.0_f32, 2.0], &[2])?, Tensor::from_mut_slice(&mut y, &[2])?);
    let options = LaunchOptions { workspace, dependent: true, ..Default::default() };
    kernel.launch(&mut [input.into(), output.into(), Argument::Real(0.5)], options)?;
    assert_eq!((y, &own.0[..2]), ([0.5, 1.0], &[1.0, 2.0][..]));
    Ok(())
}

#[test]
#[ignore = "it needs the stand-in driver"]
fn an_engines_context_stream_and_memory_reach_the_driver() -> Result<()> {
    let (stream, x, y, room) = (1_usize << 40, 1_usize << 41, 1_usize << 42, 1_usize << 43);
    let device = unsafe { Device::open_in("cuda", 201 as *mut _) }?;
    let kernel = Context::new(Default::default())?.kernel(&device, &Request::new(&staged()))?;
    let (shape, memory) = ([2], device.memory());
    let tensor = |address: usize| {
        let (data, dtype, strides) = (address as *mut _, <f32 as tilert::Element>::DTYPE, std::ptr::null());
        let raw = sys::tilert_tensor { data, memory, rank: 1, dtype, shape: shape.as_ptr(), strides, byte_offset: 0 };
        Argument::from(unsafe { Tensor::from_raw(raw) })
    };
    let own_stream = unsafe { Stream::from_raw(stream as *mut _) };
    let launch = |memory| {
        let workspace = Some(unsafe { Workspace::from_raw(room as *mut _, 256, memory) });
        let options = LaunchOptions { stream: own_stream, workspace, dependent: false };
        kernel.launch(&mut [tensor(x), tensor(y), Argument::Real(2.0)], options)
    };
    assert!(launch(sys::tilert_memory { ordinal: 0, ..memory }).unwrap_err().message.contains("another device"));
    launch(memory)?;
    device.synchronize(own_stream)?;
    let (log, at) = (std::fs::read_to_string(std::env::var("STAND_IN_LOG").unwrap()), format!("in 201 on {stream}"));
    assert_eq!(log.unwrap(), format!("launch {at} of {x} {y} {room}\n").repeat(2) + &format!("wait {at}\n"));
    Ok(())
}

#[test]
fn an_artifact_is_loaded_from_memory() -> Result<()> {
    let artifact = Context::new(Default::default())?.compile("cpu", &Request::new(&scale()).define("factor", 3))?;
    let device = Device::open("cpu")?;
    assert_eq!(run(&device.load(&artifact)?, &[1.0, 2.0])?, [3.5, 6.5]);
    assert!(device.load(&artifact[..artifact.len() - 1]).err().unwrap().message.contains("checksum"));
    assert_eq!(device.load(&[]).err().unwrap().code, sys::TILERT_ERROR_INVALID_ARGUMENT);
    Ok(())
}

#[test]
fn errors_have_their_code_and_place() {
    let error = Source::from_text("k.py", "x = (1 +* 2)").err().unwrap();
    assert_eq!((error.code, error.file.as_str(), error.line, error.column), (sys::TILERT_ERROR_COMPILE, "k.py", 1, 9));
    let frozen = compile(ContextOptions { frozen: true, ..Default::default() });
    assert_eq!(frozen.err().unwrap().code, sys::TILERT_ERROR_NOT_BUILT);
}

#[test]
fn warnings_reach_the_callback() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    let warn: fn(&str) = |message| HEARD.lock().unwrap().push_str(message);
    compile(ContextOptions { store: Some(Path::new(".")), warn: Some(warn), ..Default::default() }).unwrap();
    assert!(HEARD.lock().unwrap().contains("not a regular file"));
}

#[test]
fn tuning_gives_a_kernel() -> Result<()> {
    let tuning = Tuning { space: &[("tile", &["0", "32"])], sizes: &[("n", &[64])], budget: None };
    let kernel =
        Context::new(Default::default())?.tune(&Device::open("cpu")?, &Request::new(&scale()), tuning)?.finish()?;
    assert_eq!(kernel.configuration_at(&[("n", 1)])?, [("tile".to_string(), "32".to_string())]);
    assert_eq!(run(&kernel, &[1.0])?, [2.5]);
    Ok(())
}
