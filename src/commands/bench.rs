use std::fmt::Write;
use std::process::ExitCode;

use throwback_models::bench::Bench;
use throwback_models::{Model, ModelFile};

use crate::model::{self, DeviceFlags};

#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, a folder, a hub id or a short name
    #[arg(long)]
    model: Option<String>,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = args.device.options(args.offline);
    let name = model::or_default(args.model.as_deref(), &options)?;
    let file = ModelFile::open(name, options.offline, &options.progress)?;
    let (name, threads) = (file.name().to_owned(), options.thread_count());
    let mut model = Model::load(file, options.device, options.kernels, threads)?;
    let mut text = format!("{name} on {}, {threads} threads\n", model.device());
    let bench = Bench::run(&mut model)?;

    if let Some(ceilings) = bench.ceilings {
        let (bytes, products) = (ceilings.bytes_per_second / 1e9, ceilings.products_per_second / 1e9);
        writeln!(text, "Ceilings: {bytes:.1} GB/s read, {products:.0} billion 8-bit products/s")?;
    }
    writeln!(text, "{:<16}{:>10}{:>10}{:>8}", "phase", "tokens/s", "ceiling", "share")?;
    for phase in bench.phases {
        write!(text, "{:<16}{:>10.1}", phase.name, phase.tokens_per_second)?;
        if let Some(ceiling) = phase.ceiling {
            write!(text, "{ceiling:>10.1}{:>7.0}%", 100.0 * phase.tokens_per_second / ceiling)?;
        }
        text.push('\n');
    }
    super::print(text)?;
    Ok(ExitCode::SUCCESS)
}
