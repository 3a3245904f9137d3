//! The scheduler against a scripted model, whose logits depend on every token that its pages hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use throwback_models::PAGE_TOKENS;
use throwback_models::shortlist::Shortlist;

use super::*;
use crate::answer::Answer;
use crate::sampler::{Draws, Scores};
use crate::{Constraint, Cursor, FinishReason, Logprob, Prompt, Sample};

const END: Token = 0;
const SPELLINGS: [&str; 5] = ["", "a", "b", "cd", "e"];

type Work = Vec<(Request, Vec<Token>)>;
type Samples = BTreeMap<(String, u32), Sample>;

/// Mostly repeats the token from five places back, so that drafts often stand.
fn scripted_logits(sequence: &[Token]) -> Vec<f32> {
    let seed =
        sequence.iter().fold(0u64, |hash, &token| hash.wrapping_mul(31).wrapping_add(u64::from(token) + 1));
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut logits: Vec<_> = SPELLINGS.iter().map(|_| rng.f32() * 2.0).collect();
    logits[END as usize] -= 1.0;
    logits[sequence[sequence.len().saturating_sub(5)] as usize] += 3.0;
    logits
}

fn with_vocabulary<T>(run: impl FnOnce(Vocabulary) -> T) -> T {
    let token = |letter| Some(SPELLINGS.iter().position(|spelling| spelling.starts_with(letter))? as Token);
    let encode = &|text: &str| text.chars().filter_map(token).collect();
    run(Vocabulary {
        bytes: &SPELLINGS.map(|spelling| spelling.as_bytes().into()),
        end_tokens: &[END],
        encode,
    })
}

/// One sample and one token at a time, with no cache.
fn one_by_one(work: &Work) -> Samples {
    let mut samples = Samples::new();
    for (request, prompt) in work {
        for &index in &request.samples {
            let (mut tokens, mut answer, mut end) = (prompt.clone(), Answer::default(), None);
            let mut logprobs = Vec::new();
            while end.is_none() && tokens.len() < prompt.len() + request.max_tokens {
                let mut distribution = Distribution::default();
                distribution.set(Scores::All(&scripted_logits(&tokens)), &request.sampling).unwrap();
                let token = distribution.pick(Draws::new(request).get(index, tokens.len() - prompt.len()));
                end = with_vocabulary(|vocabulary| answer.push(token, vocabulary, &request.stop));
                let (text, logprob) =
                    (SPELLINGS[token as usize], Scores::All(&scripted_logits(&tokens)).log_softmax()(token));
                logprobs.extend(request.logprobs.then(|| Logprob {
                    token: text.into(),
                    bytes: text.into(),
                    logprob,
                }));
                tokens.push(token);
            }
            let (reason, len) = (end.unwrap_or(FinishReason::Length), tokens.len() - prompt.len());
            samples.insert(
                (request.id.clone(), index),
                Sample {
                    prompt_tokens: prompt.len(),
                    logprobs,
                    ..Sample::new(request.id.clone(), index, answer.text(), reason, len)
                },
            );
        }
    }
    samples
}

fn run(work: &Work, policy: Policy, pages: usize) -> (Samples, Metrics) {
    let (mut tree, mut drafter) = (KvTree::new(pages, 4), Drafter::default());
    let (mut pool, mut batch, mut finished) = (vec![END; pages * PAGE_TOKENS], Batch::default(), Vec::new());
    let mut work = work.iter().cloned();
    let metrics = with_vocabulary(|vocabulary| {
        let mut scheduler = Scheduler::new(policy, vocabulary, &mut tree, &mut drafter);
        loop {
            scheduler.schedule(&mut batch, || work.next());
            if batch.rows() == 0 {
                return scheduler.metrics.clone();
            }
            assert!(batch.rows() <= policy.step_rows);
            let logits: Vec<_> =
                batch.replay(&mut pool).iter().map(|sequence| scripted_logits(sequence)).collect();
            let seconds = 30.0 + batch.rows() as f64;
            if let Some(len) = scheduler.widest_cut() {
                let (shortlist, mut rows) = (Shortlist::new(len, SPELLINGS.len()), Vec::new());
                logits.iter().for_each(|row| shortlist.select(0, row, &mut rows));
                scheduler.commit(rows.chunks(len).map(Scores::Likeliest), seconds, &mut finished).unwrap();
            } else {
                scheduler.commit(logits.iter().map(|row| Scores::All(row)), seconds, &mut finished).unwrap();
            }
        }
    });
    assert!(tree.is_unheld());
    assert_eq!(metrics.samples, finished.len());
    (finished.into_iter().map(|sample| ((sample.id.clone(), sample.index), sample)).collect(), metrics)
}

fn request(id: impl ToString, n: u32, max_tokens: usize) -> Request {
    Request { max_tokens, ..Request::new(id.to_string(), Prompt::Raw(String::new()), n) }
}

const ROOMY: Policy = Policy { step_rows: 64, busy_rows: 16, merge: true, draft: false };

#[test]
fn samples_do_not_depend_on_merging_drafts_order_or_pool_size() {
    let mut reached = [0; 4];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shared: Vec<_> = (0..40).map(|_| rng.u32(1..5)).collect();
        let mut work: Work = (0..rng.usize(1..8))
            .map(|id| {
                let mut prompt = shared[..rng.usize(1..=40)].to_vec();
                prompt.extend((0..rng.usize(..20)).map(|_| rng.u32(1..5)));
                let mut request = request(id, rng.u32(1..12), rng.usize(1..=52));
                request.stop = if rng.bool() { vec!["dab".into()] } else { Vec::new() };
                request.sampling.top_k = rng.choice([0, 2, 3, 4]).unwrap();
                request.logprobs = rng.u8(..4) == 0;
                (request, prompt)
            })
            .collect();
        let expected = one_by_one(&work);
        rng.shuffle(&mut work);
        let policy = Policy {
            step_rows: rng.usize(1..70),
            busy_rows: rng.usize(1..30),
            merge: rng.bool(),
            draft: rng.bool(),
        };
        let (samples, metrics) = run(&work, policy, rng.choice([8, 9, 14, 200]).unwrap());
        assert!(samples == expected, "seed {seed}");

        let counts = [
            metrics.rows_saved_by_merging,
            metrics.rows_saved_by_reuse,
            metrics.accepted_draft_tokens,
            metrics.preemptions,
        ];
        reached.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    assert!(reached.iter().all(|&total| total > 20), "the test must reach each mechanism: {reached:?}");
}

#[test]
fn samples_that_agree_cost_one_row_and_the_counts_add_up() {
    let mut greedy = request("greedy", 10, 30);
    greedy.sampling.temperature = 0.0;
    let (_, metrics) = run(&vec![(greedy, vec![1; 20])], ROOMY, 100);
    assert_eq!((metrics.prefill_rows, metrics.decode_rows, metrics.rows_saved_by_merging), (20, 29, 9 * 29));

    let (_, metrics) =
        run(&vec![(request("free", 10, 30), vec![1; 20])], Policy { draft: true, ..ROOMY }, 100);
    let useful_rows = metrics.decode_rows - metrics.drafted_tokens + metrics.accepted_draft_tokens;
    assert_eq!(useful_rows + metrics.rows_saved_by_merging, metrics.output_tokens - metrics.samples);
}

#[test]
fn a_replay_follows_the_recorded_answers_and_merges_where_they_agree() {
    let recorded = vec![vec![1, 2, 3, END], vec![1, 2, 4, 4, END], vec![END]];
    let (samples, metrics) = run(&vec![(Request { recorded, ..request("id", 3, 9) }, vec![1])], ROOMY, 100);
    assert_eq!(samples.values().map(|sample| &sample.text).collect::<Vec<_>>(), ["abcd", "abee", ""]);
    assert_eq!(metrics.rows_saved_by_merging, 2);
}

#[test]
fn a_later_prompt_reuses_the_pages_of_an_earlier_one() {
    let prompt = |last| [vec![1; 40], vec![last]].concat();
    let work = vec![(request(1, 1, 1), prompt(2)), (request(2, 1, 1), prompt(3))];
    let (_, metrics) = run(&work, Policy { busy_rows: 1, ..ROOMY }, 100);
    assert_eq!((metrics.rows_saved_by_reuse, metrics.prefill_rows), (32, 41 + 9));
}

#[test]
fn a_subset_of_samples_is_drawn_again_unchanged() {
    let (all, _) = run(&vec![(request("id", 8, 30), vec![1, 2, 3])], ROOMY, 100);
    let (some, _) =
        run(&vec![(Request { samples: vec![6, 2], ..request("id", 0, 30) }, vec![1, 2, 3])], ROOMY, 100);
    assert_eq!(some.keys().map(|(_, index)| *index).collect::<Vec<_>>(), [2, 6]);
    assert!(some.iter().all(|(key, sample)| all[key] == *sample));
    assert!(all.values().any(|sample| sample.text != all[&("id".into(), 0)].text), "samples must differ");
}

#[test]
fn a_stop_string_or_the_length_cap_ends_an_answer_inside_a_draft() {
    let prompt = [1, 2, 3, 4, 1].repeat(6);
    let mut cut_drafts = 0;
    for max_tokens in 10..40 {
        let mut request = request("greedy", 1, max_tokens);
        request.sampling.temperature = 0.0;
        // The answer repeats "abcdea", and the longer caps reach this.
        request.stop = vec!["abcdea".repeat(5) + "abc"];
        let work = vec![(request, prompt.clone())];
        let (samples, metrics) = run(&work, Policy { draft: true, ..ROOMY }, 100);
        assert_eq!(samples, one_by_one(&work));
        assert!(metrics.steps < max_tokens);
        cut_drafts += usize::from(metrics.accepted_draft_tokens < metrics.drafted_tokens);
    }
    assert!(cut_drafts > 0, "every draft is right, so only the stop string can cut one");
}

/// What is left of an answer in which each `?` is `a` or `b`. Samples take turns at the patterns.
#[derive(Debug)]
struct Patterns(Vec<String>);

impl Constraint for Patterns {
    fn start(&self, sample: u32) -> Box<dyn Cursor> {
        Box::new(Self(vec![self.0[sample as usize % self.0.len()].clone()]))
    }
}

impl Cursor for Patterns {
    fn after(&self, bytes: &[u8]) -> Option<Box<dyn Cursor>> {
        let (next, rest) = self.0[0].split_at_checked(bytes.len())?;
        let fits = |(wanted, byte): (u8, &u8)| wanted == *byte || wanted == b'?' && b"ab".contains(byte);
        next.bytes().zip(bytes).all(fits).then(|| Box::new(Self(vec![rest.to_owned()])) as _)
    }

    fn forced(&self) -> Vec<u8> {
        self.0[0].bytes().take_while(|&byte| byte != b'?').collect()
    }

    fn is_end(&self) -> bool {
        self.0[0].is_empty()
    }
}

fn constrained(id: impl ToString, n: u32, max_tokens: usize, patterns: &[String]) -> Request {
    Request { constraint: Some(Arc::new(Patterns(patterns.to_vec()))), ..request(id, n, max_tokens) }
}

#[test]
fn constrained_samples_fit_their_patterns_and_do_not_depend_on_each_other() {
    let mut whole = 0;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pieces = |most| -> String {
            (0..rng.usize(..most)).filter_map(|_| rng.choice(["a", "b", "cd", "e", "?"])).collect()
        };
        let start = pieces(20);
        let patterns: Vec<_> = (0..3).map(|_| start.clone() + &pieces(25)).collect();
        let all = constrained("id", 7, rng.usize(1..60), &patterns);
        let alone =
            |index| run(&vec![(Request { samples: vec![index], ..all.clone() }, vec![1, 2])], ROOMY, 100).0;
        let expected: Samples = (0..7).flat_map(alone).collect();
        let policy = Policy { step_rows: rng.usize(1..70), merge: rng.bool(), draft: true, ..ROOMY };
        let work = vec![(request("free", 2, 9), vec![3]), (all, vec![1, 2])];
        let (samples, _) = run(&work, policy, rng.choice([6, 100]).unwrap());
        for (key @ (_, index), sample) in &expected {
            assert_eq!(samples[key], *sample, "seed {seed}");
            let end = Patterns(patterns.clone()).start(*index).after(sample.text.as_bytes()).unwrap();
            assert_eq!(end.is_end(), sample.finish_reason == FinishReason::Stop);
            whole += usize::from(end.is_end());
        }
    }
    assert!((500..1300).contains(&whole), "the test must reach whole and cut answers: {whole}");
}

#[test]
fn forced_text_takes_one_step_and_the_last_of_it_takes_no_row() {
    let pattern = ["e".repeat(30), "?".into(), "e".repeat(500)].concat();
    let (samples, metrics) = run(&vec![(constrained("id", 10, 40, &[pattern]), vec![1])], ROOMY, 100);
    assert!(samples.values().all(|sample| sample.text.len() == 531));
    assert_eq!((metrics.steps, metrics.prefill_rows + metrics.decode_rows), (2, 1 + 30));
}

#[test]
fn a_constraint_that_no_token_can_meet_cuts_the_answer_off() {
    let (samples, _) = run(&vec![(constrained("id", 1, 40, &["abz?".into()]), vec![1])], ROOMY, 100);
    let found: Vec<_> = samples.values().map(|sample| (&*sample.text, sample.finish_reason)).collect();
    assert_eq!(found, [("ab", FinishReason::Length)]);
}
