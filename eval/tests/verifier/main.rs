//! Building, judging and mining, through the real Maven, JDK and JUnit, on the small project in `projects/`.

mod builds;
mod context;
mod fixture;
mod isolation;
mod mining;
mod projects_as_found;
mod tool_tests;
mod verdicts;
