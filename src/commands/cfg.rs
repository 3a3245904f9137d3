use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail, ensure};
use throwback_eval::cfg::{Code, Header, Reading, graph_by_chain};

use crate::flags::{OfflineFlag, SamplingFlags};
use crate::model::{self, EngineFlags};

const MAX_BYTES: u64 = 4 << 20;
const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Java: a whole file, some methods, or only statements. It need not compile
    file: PathBuf,
    /// NAME or NAME(TYPES) [default: the only method, or else all statements]
    #[arg(long, value_name = "NAME")]
    method: Option<String>,
    /// Take the method that has this line
    #[arg(long, value_name = "N")]
    line: Option<usize>,
    #[arg(long, default_value = "dot", value_parser = ["dot", "json"])]
    format: String,
    /// Let no indentation overrule a stray `;` or the lack of braces
    #[arg(long, conflicts_with = "model")]
    as_written: bool,
    /// The file's encoding, unless it has a byte order mark
    #[arg(long, value_name = "NAME", default_value = "UTF-8")]
    encoding: String,
    /// Have this model draw the graph, by CFG-Chain
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    offline: OfflineFlag,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (file, text) = (args.file.display(), read(&args)?);
    let code = Code::new(&text);
    let method = choose(code.methods(), &args)?;
    let graph = match &args.model {
        None => {
            let reading = if args.as_written { Reading::Literal } else { Reading::Intended };
            code.graph(method.as_ref(), reading).with_context(|| file.to_string())?
        }
        Some(name) => {
            let (first, count) = method.map_or((1, usize::MAX), |it| (*it.lines.start(), it.lines.count()));
            let lines: Vec<_> = text.lines().skip(first - 1).take(count).collect();
            let mut backend = model::load(Some(name), &args.engine, args.offline.is_set())?;
            let Some(graph) =
                graph_by_chain(&mut *backend, (&lines.join("\n"), first), &args.sampling.settings())?
            else {
                eprintln!("The model drew no graph. Try another --seed, or leave out --model.");
                return Ok(super::exit_code(false));
            };
            graph
        }
    };
    graph.assumptions.iter().for_each(|it| eprintln!("{file}:{}: assumed that {}", it.line, it.text));
    super::print(if args.format == "json" {
        serde_json::to_string_pretty(&graph)? + "\n"
    } else {
        graph.to_dot()
    })?;
    Ok(ExitCode::SUCCESS)
}

fn read(Args { file, encoding, .. }: &Args) -> anyhow::Result<String> {
    let name = || file.display().to_string();
    let mut bytes = Vec::new();
    let length = File::open(file)
        .and_then(|it| it.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .with_context(name)? as u64;
    ensure!(
        length <= MAX_BYTES,
        "{} is over the limit of {} MiB; cut the method out of it",
        name(),
        MAX_BYTES >> 20
    );
    let codec = encoding_rs::Encoding::for_label(encoding.as_bytes());
    let codec =
        codec.ok_or_else(|| anyhow!("--encoding {encoding} is not known; give one such as ISO-8859-1"))?;
    let (text, used, is_garbled) = codec.decode(&bytes);
    ensure!(
        !is_garbled && !text.contains('\0'),
        "{} is not {} text; name its --encoding",
        name(),
        used.name()
    );
    ensure!(!text.trim().is_empty(), "{} is empty; give a file with Java code", name());
    Ok(text.into_owned())
}

fn choose(all: Vec<Header>, args: &Args) -> anyhow::Result<Option<Header>> {
    let listed = |methods: &[Header]| {
        let lines = methods
            .iter()
            .take(MOST_LISTED)
            .map(|it| format!("\n  line {}: {}({})", it.lines.start(), it.name, it.parameters));
        lines.collect::<String>()
    };
    let mut fitting: Vec<_> =
        all.iter().filter(|it| args.method.as_ref().is_none_or(|name| is_named(it, name))).cloned().collect();
    match args.line {
        Some(line) => fitting = Vec::from_iter(fitting.into_iter().rfind(|it| it.lines.contains(&line))),
        // Those of an anonymous class are part of the method around them.
        None => fitting.dedup_by(|inner, outer| outer.contains(inner)),
    }
    let file = args.file.display();
    match &fitting[..] {
        [] if all.is_empty() => {
            eprintln!("{file} declares no method, so it is taken as statements");
            Ok(None)
        }
        [] => bail!("{file} has no such method with a body; it has:{}", listed(&all)),
        [_] => Ok(fitting.pop()),
        _ => bail!(
            "{file} has several such methods; choose one with --method NAME(TYPES) or --line:{}",
            listed(&fitting)
        ),
    }
}

fn is_named(method: &Header, wanted: &str) -> bool {
    let (name, types) =
        wanted.split_once('(').map_or((wanted, None), |(name, rest)| (name, rest.strip_suffix(')')));
    let unspaced = |text: &str| text.split_whitespace().collect::<String>();
    name.rsplit(['.', '#']).next() == Some(&method.name)
        && types.is_none_or(|types| unspaced(types) == method.types)
}
