//! The client against scripted servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::*;
use crate::Prompt;

type Script = dyn Fn(&Value, usize) -> (u16, Value) + Send + Sync;

/// Gives the events, and the body of each call. The script is told how many calls came before.
fn run(
    requests: Vec<Request>,
    script: impl Fn(&Value, usize) -> (u16, Value) + Send + Sync + 'static,
) -> (Vec<Event>, Vec<Value>) {
    let (listener, calls) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, script, seen): (_, Arc<Script>, _) =
        (format!("http://{}/v1/", listener.local_addr().unwrap()), Arc::new(script), calls.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let (mut stream, script, seen) = (BufReader::new(stream.unwrap()), script.clone(), seen.clone());
            std::thread::spawn(move || {
                let head: Vec<_> =
                    stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                assert!(
                    head[0].starts_with("POST /v1/completions ")
                        && head.contains(&"authorization: Bearer secret".into())
                );
                let len =
                    head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
                let body: Value = serde_json::from_reader(stream.by_ref().take(len)).unwrap();
                let before = {
                    let mut seen = seen.lock().unwrap();
                    seen.push(body.clone());
                    seen.len() - 1
                };
                let (status, reply) = script(&body, before);
                write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{reply}").unwrap();
            });
        }
    });
    let options =
        RemoteOptions { key: Some("secret".into()), concurrency: 2, first_pause: Duration::from_millis(1) };
    let (mut remote, mut events) = (Remote::new("m", &url, &options).unwrap(), Vec::new());
    let on_event = &mut |event| {
        events.push(event);
        ControlFlow::Continue(())
    };
    remote.generate(&mut requests.into_iter(), on_event).unwrap();
    (events, calls.lock().unwrap().clone())
}

fn requests(count: usize, n: u32) -> Vec<Request> {
    (0..count).map(|id| Request::new(id.to_string(), Prompt::Raw("p".into()), n)).collect()
}

fn choices(count: u64) -> (u16, Value) {
    (200, json!({"choices": vec![json!({"text": "t", "finish_reason": "length"}); count as usize]}))
}

fn error(status: u16, message: &str) -> (u16, Value) {
    (status, json!({"error": {"message": message}}))
}

fn indices(events: &[Event]) -> Vec<u32> {
    events
        .iter()
        .map(|event| if let Event::Sample(sample) = event { sample.index } else { panic!("{event:?}") })
        .collect()
}

#[test]
fn a_server_that_caps_n_aloud_or_silently_still_gives_all_samples_from_distinct_seeds() {
    let (events, calls) = run(requests(1, 5), |body, _| match body["n"].as_u64().unwrap() {
        count @ ..=2 => choices(count),
        _ => error(400, "'n' must be at most 2"),
    });
    assert_eq!(
        (indices(&events), Value::from_iter(calls.iter().map(|it| it["n"].clone()))),
        (vec![0, 1, 2, 3, 4], json!([5, 2, 2, 1]))
    );
    let (events, calls) = run(requests(1, 3), |_, _| choices(1));
    assert_eq!(indices(&events), [0, 1, 2]);
    assert!(calls[0]["seed"] != calls[1]["seed"] && calls[1]["seed"] != calls[2]["seed"]);
}

#[test]
fn a_busy_server_is_tried_again_and_a_dead_one_is_not_asked_for_every_task() {
    let (events, _) =
        run(
            requests(1, 1),
            |_, before| if before < 4 { error([429, 503][before % 2], "busy") } else { choices(1) },
        );
    assert_eq!(indices(&events), [0]);
    let (events, calls) = run(requests(50, 1), |_, _| error(500, "bad key secret"));
    assert!(events.len() == 50 && calls.len() <= 24, "{}", calls.len());
    assert!(
        events
            .iter()
            .all(|event| matches!(event, Event::Refused { reason, .. } if !reason.contains("secret")))
    );
}

#[test]
fn a_setting_that_the_server_lacks_is_dropped_only_if_it_makes_no_difference() {
    let hosted = |body: &Value, _| match (&body["top_k"], &body["max_tokens"]) {
        (Value::Null, Value::Null) => choices(1),
        (Value::Null, _) => {
            error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        }
        _ => error(400, "Unknown parameter: 'top_k'."),
    };
    let (events, _) = run(requests(1, 1), hosted);
    assert!(
        matches!(&events[..], [Event::Refused { reason, .. }] if reason.contains("give `--top-k 0`")),
        "{events:?}"
    );
    let mut neutral = requests(1, 1);
    neutral[0].sampling.top_k = 0;
    let (events, calls) = run(neutral, hosted);
    assert_eq!((indices(&events), &calls[2]["max_completion_tokens"]), (vec![0], &json!(512)));
}

#[test]
fn no_more_requests_are_in_flight_than_allowed() {
    static OPEN: AtomicUsize = AtomicUsize::new(0);
    let (events, _) = run(requests(12, 1), |_, _| {
        let others = OPEN.fetch_add(1, SeqCst);
        std::thread::sleep(Duration::from_millis(10));
        OPEN.fetch_sub(1, SeqCst);
        if others < 2 { choices(1) } else { error(400, "too many at once") }
    });
    assert_eq!(indices(&events).len(), 12);
}

#[test]
fn an_answer_that_the_server_broke_off_is_no_sample() {
    let broken = json!({"choices": [{"text": "half", "finish_reason": "abort"}]});
    let (events, _) = run(requests(1, 1), move |_, _| (200, broken.clone()));
    assert!(matches!(&events[..], [Event::Refused { reason, .. }] if reason.contains("abort")), "{events:?}");
}
