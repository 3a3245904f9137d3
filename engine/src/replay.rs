//! Runs recorded token trees through the whole engine. Each draw is made and then replaced by the recorded token, so
//! that merging and drafts do real work on a model with random weights.

use std::collections::HashSet;
use std::ops::ControlFlow;

use serde::Deserialize;
use throwback_models::Token;

use crate::answer::Vocabulary;
pub use crate::runner::Planned;
use crate::runner::Runner;
use crate::{Error, Metrics, Prompt, Request};

/// A prompt and its answers, without the token that ended each.
#[derive(Clone, Deserialize)]
pub struct Tree {
    pub prompt: Vec<Token>,
    pub samples: Vec<Vec<Token>>,
}

impl Tree {
    fn tokens(&self) -> impl Iterator<Item = Token> {
        self.prompt.iter().chain(self.samples.iter().flatten()).copied()
    }

    fn longest_answer(&self) -> usize {
        1 + self.samples.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// Says why a model with this many tokens cannot replay it.
    pub fn check(&self, vocabulary: usize) -> Result<(), String> {
        if self.prompt.is_empty() || self.samples.is_empty() {
            return Err("a tree needs a prompt and a sample; record it again".into());
        }
        self.tokens().find(|&token| token as usize >= vocabulary).map_or(Ok(()), |token| {
            Err(format!(
                "token {token} is beyond the model's {vocabulary}; use a model with a larger vocabulary"
            ))
        })
    }
}

/// Each tree has passed [`Tree::check`].
pub fn replay(planned: Planned, trees: Vec<Tree>) -> Result<Metrics, Error> {
    let mut runner = Runner::new(planned)?;
    let pool_len = runner.tree.longest_sequence();
    if let Some(needed) =
        trees.iter().map(|tree| tree.prompt.len() + tree.longest_answer()).find(|&len| len > pool_len)
    {
        return Err(Error::Setting(format!(
            "a tree takes {needed} tokens, and the KV pool holds {pool_len}; give a larger `--memory`"
        )));
    }
    let bytes = vec![Box::default(); runner.model.logits_per_row()];
    let used: HashSet<_> = trees.iter().flat_map(|tree| tree.samples.iter().flatten().copied()).collect();
    let end = (0..bytes.len() as Token).find(|token| !used.contains(token)).ok_or_else(|| {
        Error::Setting("the answers leave no token to end them; use a model with a larger vocabulary".into())
    })?;
    let work = trees.into_iter().enumerate().map(|(index, tree)| {
        let mut request =
            Request::new(index.to_string(), Prompt::Raw(String::new()), tree.samples.len() as u32);
        request.max_tokens = tree.longest_answer();
        request.recorded = tree.samples;
        request.recorded.iter_mut().for_each(|answer| answer.push(end));
        Ok((request, tree.prompt))
    });
    runner.run(Vocabulary { bytes: &bytes, end_tokens: &[end], encode: &|_| Vec::new() }, work, &mut |_| {
        ControlFlow::Continue(())
    })
}
