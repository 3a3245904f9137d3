//! Projects as users have them: broken, old, in other encodings, in several modules.

use std::fs;

use throwback_eval::records::{Outcome, Tier};
use throwback_eval::throws::{Candidate, Judge, mine};
use throwback_java::project_hash;

use crate::fixture::*;

#[test]
fn latin_1_and_crlf_sources_give_the_same_tasks() {
    let properties =
        format!("{JAVA_8}<project.build.sourceEncoding>ISO-8859-1</project.build.sourceEncoding>");
    let project = shop("latin", "junit4", &pom(&properties, JUNIT_4));
    for file in [STOCK, "src/test/java/shop/StockTest.java"].map(|file| project.join(file)) {
        let text = fs::read_to_string(&file).unwrap().replace('\n', "\r\n").replace("piece", "pièce");
        write(&file, text.chars().map(|letter| u8::try_from(letter).unwrap()).collect::<Vec<_>>());
    }
    let [latin, plain] = [&project, &*SHOP_4].map(|project| mine(&JUDGE, project, &|_| {}).unwrap().tasks);
    assert_eq!(latin.len(), plain.len());
    for (latin, plain) in latin.iter().zip(&plain) {
        assert_eq!(latin.stripped, plain.stripped.replace("piece", "pièce"));
        assert_eq!(latin.normal_tests, plain.normal_tests);
        check_passes(JUDGE.judge(latin, &Candidate::new(&latin.reference, Vec::new())));
    }
    assert_eq!(JUDGE.open(&project).unwrap().encode_source(STOCK, "è→").unwrap(), b"\xE8\\u2192");
}

#[test]
fn a_method_that_does_not_compile_is_named_and_can_be_retrofitted() {
    let project = shop("no return", "junit4", &pom(JAVA_8, JUNIT_4));
    let throw = "throw new IllegalArgumentException(\"unknown unit\");";
    write(&project.join(STOCK), fs::read_to_string(project.join(STOCK)).unwrap().replace(throw, ""));
    let error = mine(&JUDGE, &project, &|_| {}).unwrap_err().to_string();
    assert!(error.contains("does not build") && error.contains("Stock.java:67: missing return"), "{error}");

    let task = retrofit_task(&project, "unit", &["knowsOneUnit"], &["namesTheUnit"]);
    let answer =
        |code: &str| Candidate::new(format!("public String unit(int code) {{ {code} }}"), Vec::new());
    check_passes(JUDGE.judge(&task, &answer(&format!("if (code == 1) return \"piece\"; {throw}"))));
    // The placeholder kept the method's code, so its normal test still counts.
    check(JUDGE.judge(&task, &answer(throw)), Outcome::TestFailure, Tier::Exceptional, "namesTheUnit");
}

#[test]
fn modules_at_a_level_that_the_jdk_refuses_are_mined_and_left_as_they_were() {
    let project = folder("modules");
    let parent = "<groupId>shop</groupId><artifactId>all</artifactId><version>1</version>";
    let level = "<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId>\
        <configuration><source>1.5</source><target>1.5</target></configuration></plugin></plugins></build>";
    let modules = "<packaging>pom</packaging><modules><module>base</module><module>top</module></modules>";
    let base =
        "<dependency><groupId>shop</groupId><artifactId>base</artifactId><version>1</version></dependency>";
    for (folder, body) in [
        (".", format!("{parent}{modules}{level}")),
        ("base", format!("<parent>{parent}</parent><artifactId>base</artifactId>")),
        (
            "top",
            format!(
                "<parent>{parent}</parent><artifactId>top</artifactId><dependencies>{base}{JUNIT_4}</dependencies>"
            ),
        ),
    ] {
        write(
            &project.join(folder).join("pom.xml"),
            format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>"),
        );
    }
    write(&project.join("base/src/main/java/Refusal.java"), "class Refusal extends Error {}");
    write(
        &project.join("top/src/main/java/Door.java"),
        "class Door { void open() { throw new Refusal(); } }",
    );
    let test = "public class DoorTest { @org.junit.Test(expected = Refusal.class) public void shut() { new Door().open(); } }";
    write(&project.join("top/src/test/java/DoorTest.java"), test);

    let hash = project_hash(&project).unwrap();
    let mined = mine(&JUDGE, &project, &|_| {}).unwrap();
    let [task] = mined.tasks.as_slice() else { panic!("{}", mined.funnel) };
    assert_eq!(task.file, "top/src/main/java/Door.java");
    assert_eq!(project_hash(&project).unwrap(), hash);
    assert!(!project.join("top/target").exists());
}

#[test]
fn a_broken_pom_gives_mavens_reason_and_the_users_own_path() {
    let project = folder("broken pom");
    write(&project.join("pom.xml"), "<project><modelVersion>4.0.0</modelVersion>\n<oops></project>");
    let error = JUDGE.open(&project).unwrap_err().to_string();
    assert!(error.contains("does not build") && error.contains("broken pom/pom.xml"), "{error}");
}

#[test]
fn what_is_missing_is_named_with_its_cure() {
    let empty = folder("empty");
    assert!(JUDGE.open(&empty).unwrap_err().to_string().contains("has no pom.xml"));
    let mut options = options();
    options.java_home = Some(empty);
    let error = Judge::new(&options).err().unwrap().to_string();
    assert!(error.contains("has no bin/javac") && error.contains("Install JDK"), "{error}");
}

#[test]
fn the_hash_follows_sources_but_not_build_output_or_results() {
    let project = shop("hashed", "junit4", &pom(JAVA_8, JUNIT_4));
    let hash = project_hash(&project).unwrap();
    for file in
        ["target/classes/A.class", ".git/HEAD", "tasks.jsonl", "runs/one/verdicts.jsonl", "runs/one/run.json"]
    {
        write(&project.join(file), "");
    }
    assert_eq!(project_hash(&project).unwrap(), hash);
    write(&project.join("src/main/java/target/A.java"), "");
    assert_ne!(project_hash(&project).unwrap(), hash);
}
