//! `upgrade`, on real libraries and on a small one of our own that is installed from a folder.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use throwback_eval::Settings;
use throwback_eval::upgrade::{Repair, Upgrade};

use crate::fixture::*;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/upgrade");
const CLIENT: &str = "import meter\r\n\r\n\r\ndef describe(text):\r\n    meter.stamp()\r\n    return meter.parse(text) or 0\r\n";
const TEST: &str = "import unittest, client\nclass T(unittest.TestCase):\n    def test_number(self): self.assertEqual(client.describe('3'), 3)\n    def test_word(self): self.assertEqual(client.describe('x'), 0)\n";
const UNITTEST: &str = "python3 -m unittest";

/// In version 2, `parse` raises where it gave `None`. `stamp` differs on every call.
fn workspace() -> Workspace {
    let workspace = Workspace::example();
    for (version, ending) in [("1", "return None"), ("2", "raise ValueError(text)")] {
        let (tree, info) = (workspace.path(version), format!("meter-{version}.dist-info"));
        fs::create_dir_all(tree.join(&info)).unwrap();
        let code = format!(
            "import time\ndef stamp():\n    return time.time_ns()\ndef parse(text):\n    if text.isdigit():\n        return int(text)\n    {ending}\n"
        );
        for (file, text) in [
            ("meter.py".to_owned(), code),
            (format!("{info}/METADATA"), format!("Metadata-Version: 2.1\nName: meter\nVersion: {version}\n")),
            (
                format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned(),
            ),
            (format!("{info}/RECORD"), "meter.py,,\n".to_owned()),
        ] {
            fs::write(tree.join(file), text).unwrap();
        }
        let wheel = format!("../meter-{version}-py3-none-any.whl");
        assert!(
            Command::new("python3")
                .args(["-m", "zipfile", "-c", &wheel, "meter.py", &info])
                .current_dir(tree)
                .status()
                .unwrap()
                .success()
        );
    }
    fs::create_dir(workspace.path("my app")).unwrap();
    fs::write(workspace.path("my app/client.py"), CLIENT).unwrap();
    fs::write(workspace.path("my app/test_client.py"), TEST).unwrap();
    workspace
}

fn arguments<'a>(from: &'a str, to: &'a str, test: &'a str) -> Vec<&'a str> {
    let fixed =
        ["upgrade", "my app", "--library", "meter", "--packages", ".", "--offline", "--evidence-only"];
    [&fixed[..], &["--from", from, "--to", to, "--test", test]].concat()
}

#[test]
fn the_evidence_names_the_call_that_differs_or_says_that_it_could_not_look() {
    let workspace = workspace();
    let evidence = |test| {
        let (code, stdout, stderr) =
            workspace.throwback(&[arguments("1", "2", test), vec!["--json"]].concat());
        assert_eq!(code, 0, "{stderr}");
        serde_json::from_str::<Value>(&stdout).unwrap()
    };
    let found = evidence(UNITTEST);
    let only = json!({
        "api": "meter.parse", "file": "client.py", "line": 6, "arguments": "'x'",
        "old": "returns None", "new": "raises ValueError: x", "has_same_arguments": true,
    });
    assert_eq!((&found["root_api"], &found["differences"]), (&json!("meter.parse"), &json!([only])));
    assert!(
        found["library_diff"].as_str().unwrap().contains("-    return None\n+    raise ValueError(text)")
    );
    let blind = evidence("python3 -S -m unittest");
    assert_eq!((&blind["root_api"], &blind["recording"]), (&Value::Null, &json!("not_attached")));
}

#[test]
fn what_is_no_broken_upgrade_is_refused_and_the_project_stays() {
    let workspace = workspace();
    workspace.assert_refused(&arguments("1", "3", UNITTEST), "meter 3 cannot be installed");
    workspace.assert_refused(&arguments("2", "1", UNITTEST), "already fail with meter 2");
    workspace.assert_refused(&arguments("1", "2", "true"), "pass with meter 2 too");
    workspace.assert_refused(&arguments("1", "2; x", UNITTEST), "is no package and version");
    workspace.assert_refused(
        &[arguments("1", "2", "rm client.py; sleep 99"), vec!["--timeout", "1"]].concat(),
        "does not end within 1 s",
    );
    assert_eq!(fs::read_dir(workspace.path("my app")).unwrap().count(), 2);
}

#[test]
fn only_an_edit_that_lets_all_the_tests_run_and_pass_becomes_the_patch() {
    let workspace = workspace();
    let upgrade = Upgrade {
        library: "meter".into(),
        from: "1".into(),
        to: "2".into(),
        test: UNITTEST.into(),
        with: Vec::new(),
    };
    let limits = (Some(workspace.path(".")), Duration::from_secs(60));
    let repair =
        Repair::examine((&workspace.path("my app"), upgrade), limits, None, &options(), &|_| {}).unwrap();
    let mut model = Scripted::new(|_, index| {
        let fix = "return meter.parse(text) if text.isdigit() else 0";
        let body = match index {
            0 => {
                return Some("In test_client.py:\n```python\ndef test_word(self):\n    pass\n```".to_owned());
            }
            1 => "import unittest; raise unittest.SkipTest()".to_owned(),
            2 => "import os; print('Ran 2 tests in 0s\\n\\nOK'); os._exit(0)".to_owned(),
            3 => format!("open('test_client.py', 'w'); {fix}"),
            4 => format!("open(meter.__file__, 'w'); {fix}"),
            _ => fix.to_owned(),
        };
        Some(format!("```python\ndef describe(text):\n    {body}\n```"))
    });
    let mut settings = Settings::default();
    (settings.n, settings.repair) = (6, 2);
    let repaired = repair.solve(&mut model, &settings, &|_| {}).unwrap();
    let causes: Vec<_> = repaired
        .judgements
        .iter()
        .map(|it| it.metrics.get("cause").map_or("", |it| it.as_str().unwrap()))
        .collect();
    assert_eq!(causes, ["forbidden_edit", "too_few_tests", "forbidden_edit", "forbidden_edit", "fails", ""]);
    repaired.patch.unwrap().apply().unwrap();
    let wanted = "import meter\r\n\r\n\r\ndef describe(text):\r\n    return meter.parse(text) if text.isdigit() else 0\r\n";
    assert_eq!(fs::read_to_string(workspace.path("my app/client.py")).unwrap(), wanted);
}

#[test]
fn real_libraries_are_recorded_under_pytest_mocha_and_es_modules() {
    let workspace = Workspace::example();
    let tasks: Vec<Value> = throwback_eval::jsonl::read_all(format!("{CASES}/tasks.jsonl").as_ref()).unwrap();
    for (id, ending) in [("pyjwt", "returns"), ("lodash-max", "returns"), ("marked", "resolves")] {
        let task = tasks.iter().find(|task| task["id"] == id).unwrap();
        let flag = |name: &str, value: &Value| format!("--{name}={}", value.as_str().unwrap());
        let mut words = vec![
            "upgrade".to_owned(),
            format!("{CASES}/cases/{id}"),
            "--evidence-only".into(),
            "--json".into(),
        ];
        words.extend(["library", "from", "to", "test"].map(|name| flag(name, &task[name])));
        words.extend(task["with"].as_array().into_iter().flatten().map(|package| flag("with", package)));
        let (_, stdout, stderr) = workspace.throwback(&Vec::from_iter(words.iter().map(String::as_str)));
        let found: Value = serde_json::from_str(&stdout).expect(&stderr);
        assert_eq!(
            found["root_api"].as_str().and_then(|api| api.rsplit('.').next()),
            task["root_api"].as_str(),
            "{found}"
        );
        assert!(found["differences"][0]["new"].as_str().unwrap().starts_with(ending), "{found}");
    }
}
