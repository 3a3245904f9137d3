//! `eval`, `verify`, `report` and `retrofit` on the example project, with a real JDK, Maven and JUnit.

mod commands;
mod evaluation;
mod fixture;
mod report;
mod retrofit;
