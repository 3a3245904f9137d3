use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use throwback_engine::Options;
use throwback_engine::replay::{self, Planned, Tree};
use throwback_eval::jsonl;
use throwback_models::bench::Bench;
use throwback_models::parity::Parity;
use throwback_models::{Model, ModelFile};

use crate::model::{self, EngineFlags};

#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, a folder, a hub id, a short name, or random:SHAPE[:TYPE]
    #[arg(long)]
    model: Option<String>,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    /// Also time the whole engine on these recorded token trees
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// Time nothing; check the device's logits on tiny models of each family
    #[arg(long, conflicts_with_all = ["model", "replay"])]
    parity: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = args.engine.options(args.offline);
    if args.parity {
        return check_parity(&options).map(super::exit_code);
    }
    let name = model::or_default(args.model.as_deref(), &options)?;
    let file = ModelFile::open(name, options.offline, &options.progress)?;
    let trees = args.replay.map(|path| read_trees(&path, file.vocabulary_len())).transpose()?;
    let name = file.name().to_owned();
    let mut planned = Planned::load(file, &options)?;
    model::warn(planned.model.warnings());
    super::print(format!("{name} on {}, {} threads\n", planned.model.device(), options.thread_count()))?;
    super::print(phases(&mut planned.model)?)?;
    if let Some(trees) = trees {
        let metrics = replay::replay(planned, trees)?;
        super::print(format!("Replay of recorded answers: {metrics}\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn read_trees(path: &Path, vocabulary: usize) -> anyhow::Result<Vec<Tree>> {
    let trees = jsonl::Reader::<Tree>::open(path)?.map(|next| {
        let (line, tree) = next?;
        tree.check(vocabulary).map_err(|problem| anyhow!("{}:{line}: {problem}", path.display()))?;
        Ok(tree)
    });
    let trees: Vec<_> = trees.collect::<anyhow::Result<_>>()?;
    ensure!(!trees.is_empty(), "{}: it has no trees; record some with benches/record.py", path.display());
    Ok(trees)
}

fn phases(model: &mut Model) -> anyhow::Result<String> {
    let (bench, mut text) = (Bench::run(model)?, String::new());
    if let Some(ceilings) = bench.ceilings {
        let (bytes, products) = (ceilings.bytes_per_second / 1e9, ceilings.products_per_second / 1e9);
        let bits = ceilings.product_bits;
        writeln!(text, "Ceilings: {bytes:.1} GB/s read, {products:.0} billion {bits}-bit products/s")?;
    }
    writeln!(text, "{:<16}{:>10}{:>10}{:>8}", "phase", "tokens/s", "ceiling", "share")?;
    for phase in bench.phases {
        write!(text, "{:<16}{:>10.1}", phase.name, phase.tokens_per_second)?;
        if let Some(ceiling) = phase.ceiling {
            write!(text, "{ceiling:>10.1}{:>7.0}%", 100.0 * phase.tokens_per_second / ceiling)?;
        }
        text.push('\n');
    }
    Ok(text)
}

fn check_parity(options: &Options) -> anyhow::Result<bool> {
    let mut have_all_passed = true;
    for parity in Parity::run(options.device, options.kernels, options.thread_count()) {
        let parity = parity?;
        model::warn(&parity.warnings);
        let Parity { model, device, error, tolerance, .. } = &parity;
        let verdict = if parity.has_passed() { "passes" } else { "FAILS" };
        super::print(format!(
            "{model} on {device} {verdict}: worst error {error:.4}, of {tolerance} allowed\n"
        ))?;
        have_all_passed &= parity.has_passed();
    }
    Ok(have_all_passed)
}
