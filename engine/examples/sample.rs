//! Ten samples of one prompt, over a shared cache.
//!
//!     cargo run --release --example sample -- smollm2-360m "Name a Java exception."

use std::ops::ControlFlow;

use throwback_engine::{Backend, Engine, Event, Message, Options, Prompt, Request};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, model, question] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a model and a question".into());
    };
    let mut engine = Engine::load(model, &Options::default())?;
    let mut request = Request::new("question", Prompt::Chat(vec![Message::new("user", question)]), 10);
    request.max_tokens = 24;
    let metrics = engine.generate(&mut std::iter::once(request), &mut |event| {
        if let Event::Sample(sample) = event {
            println!("{}: {:?}", sample.index, sample.text);
        }
        ControlFlow::Continue(())
    })?;
    eprintln!("{metrics}");
    Ok(())
}
