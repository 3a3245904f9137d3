//! Rounds of repair. Each sample starts a chain, which goes on until it passes or the rounds are used up.

use std::collections::BTreeMap;

use throwback_engine::{Message, Prompt};

use super::folder::Folder;
use crate::Error;
use crate::kind::Kind;
use crate::records::SampleKey;

/// The chains that reach the round of `keys`, by the prompt that they get, in a fixed order.
///
/// A prompt is the first one, the chain's last answer and the feedback on it. Earlier failures are left out, which
/// keeps it short, and lets chains that have met go on as one row.
pub(super) fn prompts<K: Kind>(
    kind: &K,
    folder: &Folder,
    (task, first): (&K::Task, &Prompt),
    keys: impl Iterator<Item = SampleKey>,
) -> Result<Vec<(Prompt, Vec<SampleKey>)>, Error> {
    let mut chains: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for key in keys {
        let last = SampleKey { round: key.round - 1, ..key.clone() };
        if let Some((sample, judgement)) = folder.sample(&last).zip(folder.judgement(&last))
            && judgement.invites_repair()
        {
            let feedback = kind.feedback(task, &sample.text, &judgement)?;
            chains.entry((sample.text, feedback)).or_default().push(key);
        }
    }
    Ok(chains
        .into_iter()
        .map(|((answer, feedback), keys)| (prompt(first, &answer, &feedback), keys))
        .collect())
}

pub(crate) fn prompt(first: &Prompt, answer: &str, feedback: &str) -> Prompt {
    let mut messages = match first {
        Prompt::Chat(messages) => messages.clone(),
        Prompt::Raw(text) => vec![Message::new("user", text)],
    };
    messages.extend([Message::new("assistant", answer), Message::new("user", feedback)]);
    Prompt::Chat(messages)
}
