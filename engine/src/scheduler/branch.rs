//! A request at work, and the groups of its samples that agree so far.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use throwback_models::{Batch, Token};

use crate::answer::{Answer, Vocabulary};
use crate::constraint::Guide;
use crate::drafts::Guess;
use crate::kv_tree::Path;
use crate::sampler::Draws;
use crate::{FinishReason, Request};

pub(super) struct Job {
    pub request: Request,
    pub draws: Draws,
    pub prompt_len: usize,
    /// Finished answers, as a source of drafts.
    pub finished: RefCell<Vec<Vec<Token>>>,
    /// By sample. Empty without a constraint.
    pub guides: RefCell<HashMap<u32, Guide>>,
}

impl Job {
    pub fn new(request: Request, prompt_len: usize, vocabulary: Vocabulary) -> Rc<Self> {
        let guide =
            |&sample| Some((sample, Guide::new(request.constraint.as_ref()?.start(sample), vocabulary)));
        let guides = RefCell::new(request.samples.iter().filter_map(guide).collect());
        Rc::new(Self {
            draws: Draws::new(&request),
            request,
            prompt_len,
            finished: RefCell::default(),
            guides,
        })
    }
}

/// The samples of one request that have drawn the same tokens. They are one sequence to the model.
pub(super) struct Branch {
    pub job: Rc<Job>,
    pub samples: Vec<u32>,
    /// The prompt, then the tokens drawn.
    pub tokens: Vec<Token>,
    pub answer: Answer,
    /// Of the tokens drawn, if the request wants them.
    pub logprobs: Vec<f32>,
    /// Empty before the first step, and after a preemption.
    pub path: Path,
    pub has_started: bool,
    /// How many of `tokens` the current step computes.
    pub step_len: usize,
    pub guess: Guess,
    /// How many tokens of `guess` the current step computes.
    pub draft_len: usize,
}

impl Branch {
    pub fn new(job: Rc<Job>, prompt: Vec<Token>) -> Self {
        Self {
            samples: job.request.samples.clone(),
            job,
            tokens: prompt,
            answer: Answer::default(),
            logprobs: Vec::new(),
            path: Path::default(),
            has_started: false,
            step_len: 0,
            guess: Guess::default(),
            draft_len: 0,
        }
    }

    /// The same tokens over `path`, as yet for no samples.
    pub fn split_off(&self, path: Path) -> Self {
        let sibling = Self::new(self.job.clone(), self.tokens.clone());
        Self {
            samples: Vec::new(),
            answer: self.answer.clone(),
            logprobs: self.logprobs.clone(),
            path,
            has_started: true,
            ..sibling
        }
    }

    /// Adds a drawn token, and says if that ends the answer.
    pub fn push(&mut self, token: Token, vocabulary: Vocabulary) -> Option<FinishReason> {
        self.tokens.push(token);
        let end = self.answer.push(token, vocabulary, &self.job.request.stop);
        end.or((self.tokens_left() == 0).then_some(FinishReason::Length))
    }

    /// Adds the tokens that the guides of all its samples have next, and gives their number.
    pub fn take_queued(&mut self) -> usize {
        let (mut guides, room) = (self.job.guides.borrow_mut(), self.tokens_left() - 1);
        let Some(first) = guides.get(&self.samples[0]) else { return 0 };
        let shared =
            |sample| guides[sample].queued.iter().zip(&first.queued).take_while(|(a, b)| a == b).count();
        let len = self.samples.iter().map(shared).fold(room, usize::min);
        self.tokens.extend(first.queued.range(..len));
        for sample in &self.samples {
            guides.get_mut(sample).expect("each sample has a guide").queued.drain(..len);
        }
        len
    }

    pub fn drawn(&self) -> &[Token] {
        &self.tokens[self.job.prompt_len..]
    }

    pub fn tokens_left(&self) -> usize {
        self.job.request.max_tokens - self.drawn().len()
    }

    pub fn uncached_len(&self) -> usize {
        self.tokens.len() - self.path.cached_len()
    }

    pub fn reaches_logits(&self) -> bool {
        self.step_len == self.uncached_len()
    }

    pub fn logit_count(&self) -> usize {
        if self.reaches_logits() { 1 + self.draft_len } else { 0 }
    }

    pub fn add_to(&mut self, batch: &mut Batch) {
        let (len, cached_len, logit_count) = (self.tokens.len(), self.path.cached_len(), self.logit_count());
        self.tokens.extend(&self.guess.tokens()[..self.draft_len]);
        let rows = &self.tokens[cached_len..][..self.step_len + self.draft_len];
        batch.push(rows, cached_len, self.path.pages(), logit_count);
        self.tokens.truncate(len);
    }
}
