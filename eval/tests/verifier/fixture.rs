use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use throwback_eval::records::{Judgement, Outcome, Tier};
use throwback_eval::throws::{Candidate, Judge, JudgeOptions, Task};
use throwback_java::project_hash;
use throwback_java::source::Source;

pub const STOCK: &str = "src/main/java/shop/Stock.java";
pub const GUARD: &str = "if (amount > count) throw new IllegalStateException();";
pub const JUNIT_4: &str = "<dependency><groupId>junit</groupId><artifactId>junit</artifactId>\
    <version>4.13.2</version><scope>test</scope></dependency>";
/// With neither engine nor launcher, which Surefire would add.
const JUNIT_5: &str = "<dependency><groupId>org.junit.jupiter</groupId><artifactId>junit-jupiter-params</artifactId>\
    <version>5.10.2</version><scope>test</scope></dependency>";
pub const JAVA_8: &str =
    "<maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>";

pub static JUDGE: LazyLock<Judge> = LazyLock::new(|| Judge::new(&options()).unwrap());

pub static SHOP_4: LazyLock<PathBuf> = LazyLock::new(|| shop("shop 4", "junit4", &pom(JAVA_8, JUNIT_4)));

pub static SHOP_5: LazyLock<PathBuf> = LazyLock::new(|| {
    let properties = format!("{JAVA_8}<argLine>-Dshop.motto=\"from the arg line\"</argLine>");
    shop("shop 5", "junit5", &pom(&properties, JUNIT_5))
});

pub fn options() -> JudgeOptions {
    let mut options = JudgeOptions::default();
    options.jobs = 2;
    options.cache = Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("verifier cache"));
    options
}

pub fn pom(properties: &str, dependencies: &str) -> String {
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId>\
         <version>1</version><properties>{properties}</properties><dependencies>{dependencies}</dependencies></project>"
    )
}

/// An empty folder that only one test uses.
pub fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("verifier projects").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn write(file: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
}

pub fn shop(name: &str, tests: &str, pom: &str) -> PathBuf {
    let project = folder(name);
    write(&project.join("pom.xml"), pom);
    for (from, to) in [("main", "src/main/java/shop"), (tests, "src/test/java/shop")] {
        let from =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/verifier/projects").join(from).join("shop");
        for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
            write(&project.join(to).join(file.file_name()), fs::read(file.path()).unwrap());
        }
    }
    project
}

/// A retrofit task on the method of `shop.Stock` with this name and one `int` parameter.
pub fn retrofit_task(project: &Path, name: &str, exceptional: &[&str], normal: &[&str]) -> Task {
    let source = Source::parse(JUDGE.open(project).unwrap().read_source(STOCK).unwrap());
    let method = source.find("shop.Stock", name, &["int".into()]).unwrap();
    let mut task =
        Task::new(project, &project_hash(project).unwrap(), STOCK, &method, source.method_text(&method));
    let qualified = |tests: &[&str]| tests.iter().map(|test| format!("shop.StockTest#{test}")).collect();
    (task.exceptional_tests, task.normal_tests) = (qualified(exceptional), qualified(normal));
    task
}

/// A benchmark task on `take(int)`.
pub fn take_task(project: &Path, normal: &[&str]) -> Task {
    let mut task = retrofit_task(project, "take", &["refusesTooMuch"], normal);
    task.stripped = take("").method;
    task
}

/// `take(int)` with this in place of its guard.
pub fn take(code: &str) -> Candidate {
    Candidate::new(
        format!("public int take(int amount) {{\n{code}\ncount -= amount;\nreturn count;\n}}"),
        Vec::new(),
    )
}

#[track_caller]
pub fn check(judgement: Judgement, outcome: Outcome, reached: Tier, detail: &str) {
    assert_eq!((judgement.outcome, judgement.reached), (outcome, reached), "{}", judgement.detail);
    assert!(judgement.detail.contains(detail), "{}", judgement.detail);
}

#[track_caller]
pub fn check_passes(judgement: Judgement) {
    check(judgement, Outcome::Pass, Tier::User, "");
}
