//! Other build tools, test frameworks and compiler set-ups.

use std::path::Path;

use throwback_eval::records::{Outcome, Tier};
use throwback_eval::throws::{Candidate, Generators, Judge, Task, add_tool_tests, mine};
use throwback_java::project_hash;

use crate::fixture::*;

const DOOR: &str = "src/main/java/house/Door.java";
const OPEN: &str =
    "public void open(int force) { if (force > Hinge.STRENGTH) throw new IllegalStateException(); }";

fn dependency(group: &str, artifact: &str, version: &str) -> String {
    format!(
        "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version></dependency>"
    )
}

fn write_door(module: &Path, members: &str, test: &str) {
    write(&module.join(DOOR), format!("package house; public class Door {{ {members} }}"));
    write(
        &module.join("src/test/java/house/DoorTest.java"),
        format!("package house; public class DoorTest {test}"),
    );
}

fn write_hinge(module: &Path) {
    write(
        &module.join("src/main/java/house/Hinge.java"),
        "package house; public class Hinge { static int STRENGTH = 5; }",
    );
}

fn junit_4_test(door: &str) -> String {
    format!(
        "{{ @org.junit.Test(expected = IllegalStateException.class) public void breaks() {{ {door}.open(6); }} }}"
    )
}

/// Mines the one task, and holds right and wrong answers to all its tiers.
fn check_mined(project: &Path) -> Task {
    let mut mined = mine(&JUDGE, project, &|_| {}).unwrap();
    assert_eq!(mined.tasks.len(), 1, "{}", mined.funnel);
    add_tool_tests(&JUDGE, &mut mined.tasks, &Generators::default(), &|_| {}).unwrap();
    let task = mined.tasks.remove(0);
    let judge = |method: &str| JUDGE.judge(&task, &Candidate::new(method, Vec::new()));
    check(judge(&task.reference), Outcome::Pass, Tier::Tools, "");
    check(judge(&task.reference.replace("force >", "force == 1 +")), Outcome::TestFailure, Tier::User, "");
    check(judge(&task.stripped), Outcome::TestFailure, Tier::Compiled, "");
    task
}

#[test]
#[ignore = "needs Gradle"]
fn a_gradle_build_of_two_projects_is_mined_and_left_as_it_was() {
    let project = folder("gradle house");
    write(&project.join("settings.gradle"), "rootProject.name = 'house'\ninclude 'parts', 'door'");
    let script = "subprojects { apply plugin: 'java'; repositories { mavenCentral() } }
        project(':door') {
            dependencies { implementation project(':parts'); testImplementation 'org.junit.jupiter:junit-jupiter:5.10.2' }
            test { useJUnitPlatform(); systemProperty 'force', '6' }
        }";
    write(&project.join("build.gradle"), script);
    write_hinge(&project.join("parts"));
    write(&project.join("door/src/test/resources/note"), "");
    let test = r#"{ @org.junit.jupiter.api.Test void breaks() {
        int force = Integer.getInteger("force") + getClass().getResource("/note").hashCode() * 0;
        org.junit.jupiter.api.Assertions.assertThrows(IllegalStateException.class, () -> new Door().open(force));
    } }"#;
    write_door(&project.join("door"), OPEN, test);

    let hash = project_hash(&project).unwrap();
    assert_eq!(check_mined(&project).file, format!("door/{DOOR}"));
    assert!(!project.join("door/build").exists());
    write(&project.join("door/build/A.class"), "");
    assert_eq!(project_hash(&project).unwrap(), hash);
}

#[test]
#[ignore = "needs Gradle"]
fn a_gradle_build_that_does_not_compile_is_refused_with_the_line() {
    let project = folder("broken gradle house");
    write(&project.join("build.gradle.kts"), "plugins { java }");
    write_door(&project, &format!("\n{OPEN}"), "{}");
    let error = mine(&JUDGE, &project, &|_| {}).unwrap_err().to_string();
    assert!(error.contains(&format!("\n{DOOR}:2: cannot find symbol")), "{error}");
}

#[test]
#[ignore = "needs Gradle"]
fn gradle_builds_that_start_together_share_no_daemon_registry() {
    let dependencies = folder("new gradle home");
    let mut options = options();
    (options.cache, options.dependencies) = (Some(folder("new gradle cache")), Some(dependencies.clone()));
    let judge = &Judge::new(&options).unwrap();
    std::thread::scope(|scope| {
        for name in ["left", "right"] {
            scope.spawn(move || {
                let project = folder(&format!("{name} gradle house"));
                write(&project.join("build.gradle"), format!("plugins {{ id 'java' }}\ngroup = '{name}'"));
                write_hinge(&project);
                assert_eq!(judge.open(&project).unwrap().main_sources().len(), 1);
            });
        }
    });
    // The race is rare, so its cause is looked for too: a registry is kept in a folder named by Gradle's version.
    assert!(dependencies.join("gradle/caches").is_dir());
    let shared = dependencies.join("gradle/daemon").read_dir().into_iter().flatten().flatten();
    assert_eq!(shared.filter(|it| it.path().join("registry.bin").exists()).count(), 0);
}

#[test]
fn tool_tests_reach_a_state_that_no_test_of_the_user_does() {
    let project = folder("locked door");
    write(&project.join("pom.xml"), pom(JAVA_8, JUNIT_4));
    let members = format!(
        "boolean locked; void lock() {{ locked = true; }} {}",
        OPEN.replace("if (", "if (locked || ")
    );
    write_door(
        &project,
        &members,
        &junit_4_test("Door door = new Door(); door.open(0); door")
            .replace("door.open(6)", "new Door().open(6)"),
    );
    write_hinge(&project);
    let task = check_mined(&project);
    let unlocked = Candidate::new(task.reference.replace("locked || ", ""), Vec::new());
    check(JUDGE.judge(&task, &unlocked), Outcome::TestFailure, Tier::User, "the reference throws");
}

#[test]
fn junit_3_runs() {
    let project = folder("junit 3");
    write(&project.join("pom.xml"), pom(JAVA_8, &dependency("junit", "junit", "3.8.1")));
    let test = "extends junit.framework.TestCase {
        private Door door;
        protected void setUp() { door = new Door(); }
        public void testBreaks() { try { door.open(6); fail(); } catch (IllegalStateException expected) {} }
    }";
    write_door(&project, OPEN, test);
    write_hinge(&project);
    check_mined(&project);
}

#[test]
fn lombok_writes_its_members_and_mockito_mocks_a_final_class() {
    let project = folder("lombok");
    let libraries = [
        dependency("org.projectlombok", "lombok", "1.18.34"),
        dependency("org.mockito", "mockito-core", "5.12.0"),
        JUNIT_4.to_owned(),
    ];
    write(&project.join("pom.xml"), pom(JAVA_8, &libraries.concat()));
    let members = format!(
        "public static final class Wood {{ int grade() {{ return 0; }} }} @lombok.Getter private final Wood wood; \
         Door(Wood wood) {{ this.wood = wood; }} {}",
        OPEN.replace("Hinge.STRENGTH", "5 + getWood().grade()")
    );
    write_door(&project, &members, &junit_4_test("new Door(org.mockito.Mockito.mock(Door.Wood.class))"));
    check_mined(&project);
}

#[test]
fn an_answer_may_use_only_what_its_module_requires() {
    let project = folder("named module");
    let build = "</dependencies><build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId>\
        <version>3.11.0</version></plugin></plugins></build>";
    let pom =
        pom("<maven.compiler.release>11</maven.compiler.release>", JUNIT_4).replace("</dependencies>", build);
    write(&project.join("pom.xml"), pom);
    write(
        &project.join("src/main/java/module-info.java"),
        "module house { requires java.logging; exports house; }",
    );
    write_door(&project, OPEN, &junit_4_test("new Door()"));
    write_hinge(&project);

    let task = check_mined(&project);
    let judge = |cause: &str| {
        let method = task.reference.replace("Exception()", &format!("Exception(\"\" + {cause})"));
        JUDGE.judge(&task, &Candidate::new(method, Vec::new()))
    };
    check(judge("java.util.logging.Level.ALL"), Outcome::Pass, Tier::Tools, "");
    check(judge("new java.sql.SQLException()"), Outcome::CompileError, Tier::None, "java.sql is not visible");
}

#[test]
fn a_release_is_laid_out_as_a_project_or_leaves_nothing() {
    let parent = folder("releases");
    let project = JUDGE.fetch(&"commons-cli:commons-cli:1.5.0".parse().unwrap(), &parent).unwrap();
    for file in [
        "pom.xml",
        "src/main/java/org/apache/commons/cli/Option.java",
        "src/test/java/org/apache/commons/cli/OptionTest.java",
    ] {
        assert!(project.join(file).is_file(), "{file}");
    }
    let error =
        JUDGE.fetch(&"commons-cli:commons-cli:0.0.0".parse().unwrap(), &parent).unwrap_err().to_string();
    assert!(error.contains("cannot get commons-cli:commons-cli:0.0.0"), "{error}");
    assert_eq!(parent.join("commons-cli").read_dir().unwrap().count(), 1);
}
