//! Multiplies two matrices with the standard kernel, from the packed store that is named, if one is.

use std::path::PathBuf;

use tilert::{Argument, Context, ContextOptions, Device, LaunchOptions, Request, Source};

fn main() -> tilert::Result<()> {
    let shipped = std::env::args_os().nth(1).map(PathBuf::from);
    let context = Context::new(ContextOptions { shipped_store: shipped.as_deref(), ..Default::default() })?;
    let device = Device::open("auto")?;
    let source = Source::open("std.gemm")?;
    let kernel =
        context.kernel(&device, &Request::new(&source).define("N", 64).define("K", 64).define("dtype", "float32"))?;

    let a = device.upload(&[0.0625_f32; 3 * 64])?;
    let b = device.upload(&[0.0625_f32; 64 * 64])?;
    let mut c = device.upload(&[0.0_f32; 3 * 64])?;
    let mut workspace = device.upload(&vec![0_u8; kernel.workspace_at(&[("M", 3)])?])?;
    let no_bias = Argument::Absent;
    kernel.launch(
        &mut [a.tensor(&[3, 64])?.into(), b.tensor(&[64, 64])?.into(), no_bias, c.tensor_mut(&[3, 64])?.into()],
        LaunchOptions { workspace: Some((&mut workspace).into()), ..Default::default() },
    )?;
    println!("{}", c.download()?[0]);
    Ok(())
}
