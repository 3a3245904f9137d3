//! The commands on the example project, with a real JDK, Maven and JUnit.

mod bench;
mod commands;
mod cover;
mod evaluation;
mod finding;
mod fixture;
mod graphs;
mod insertion;
mod real_model;
mod repair;
mod report;
mod retrofit;
mod study;
mod tool_tier;
mod upgrade;
