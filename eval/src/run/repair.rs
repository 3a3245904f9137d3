//! Rounds of repair. Each sample starts a chain, which goes on until it passes or the rounds are used up.

use std::collections::BTreeMap;
use std::ops::Range;

use throwback_engine::{Message, Prompt};

use super::folder::Folder;
use crate::Error;
use crate::kind::Kind;
use crate::records::SampleKey;

const BYTES_PER_TOKEN: usize = 3;

/// Runs of tasks that go through all rounds together, each so short that the model still has a task's prompt and answers
/// in its next round. A task is its prompt and the cap on all its answers; `room` is in tokens.
pub(super) fn windows<'a>(
    tasks: impl Iterator<Item = (&'a Prompt, usize)>,
    room: Option<usize>,
) -> Vec<Range<usize>> {
    let (mut windows, mut used) = (Vec::<Range<usize>>::new(), 0);
    for (index, (prompt, cap)) in tasks.enumerate() {
        let bytes = match prompt {
            Prompt::Chat(messages) => messages.iter().map(|message| message.content.len()).sum(),
            Prompt::Raw(text) => text.len(),
        };
        // Two rounds' answers take about half of one round's cap. A wrong guess costs only time.
        let tokens = bytes / BYTES_PER_TOKEN + cap / 2;
        match windows.last_mut().filter(|_| room.is_none_or(|room| used + tokens <= room)) {
            Some(window) => (window.end, used) = (index + 1, used + tokens),
            None => {
                windows.push(index..index + 1);
                used = tokens;
            }
        }
    }
    windows
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_takes_the_tasks_that_fit_and_at_least_one() {
        let prompt = Prompt::Raw("x".repeat(300));
        let tasks = || [200, 200, 200, 2000, 0].into_iter().map(|cap| (&prompt, cap));
        assert_eq!(windows(tasks(), Some(400)), [0..2, 2..3, 3..4, 4..5]);
        assert_eq!(windows(tasks(), None), [Range { start: 0, end: 5 }]);
    }
}
