use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use throwback_engine::{Message, Options};
use throwback_models::Tokenizer;

use crate::model;

#[derive(clap::Args)]
pub struct Args {
    /// UTF-8 text, taken exactly as it is
    file: PathBuf,
    /// A GGUF file, a folder, a hub id or a short name
    #[arg(long)]
    model: Option<String>,
    /// Read the file as a JSON array of messages, and give the prompt that the chat template makes of them
    #[arg(long)]
    chat: bool,
    /// Download nothing
    #[arg(long)]
    offline: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = args.file.display();
    let text =
        String::from_utf8(std::fs::read(&args.file).with_context(|| file.to_string())?).map_err(|error| {
            let line =
                error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            anyhow!("{file}:{line}: the line is not UTF-8; save the file as UTF-8")
        })?;
    let name = model::or_default(args.model.as_deref(), &Options::default())?;
    let tokenizer = Tokenizer::open(name, args.offline, &model::progress())?;
    let tokens = if args.chat {
        let messages: Vec<Message> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| anyhow!(r#"{file}: {error}; write [{{"role": "user", "content": "..."}}]"#))?;
        let messages: Vec<_> = messages.iter().map(|message| (&*message.role, &*message.content)).collect();
        tokenizer.encode_chat(&messages)?
    } else {
        tokenizer.encode(&text)?
    };
    super::print(serde_json::to_string(&tokens)? + "\n")?;
    Ok(ExitCode::SUCCESS)
}
