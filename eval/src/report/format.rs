//! A report as text. Names and messages come from users and models, so each format escapes them.

use super::tables::Table;
use super::{ArmReport, Cause, KS, Report, TIERS, kinds};
use crate::records::{Outcome, Tier};

/// Text and Markdown name so many left-out tasks of an arm. JSON names all.
const MAX_LISTED: usize = 10;

impl Report {
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report's keys are names and numbers") + "\n"
    }

    pub fn to_text(&self) -> String {
        let row = |label: &str, cells: [String; KS.len()]| {
            format!("  {label:<24}{}", cells.map(|cell| format!("{cell:>7}")).concat())
        };
        let mut lines = Vec::new();
        for arm in &self.arms {
            let counts = format!("{}, {}", plural(arm.tasks, "task"), plural(arm.samples, "sample"));
            lines.push(format!("{}: {counts}", one_line(&arm.arm)));
            lines.push(row("", KS.map(|k| format!("k={k}"))));
            for (tier, label) in TIERS.into_iter().zip(kinds::wording(&arm.kind).rows) {
                lines.push(row(label, KS.map(|k| rounded(arm.score(tier, k)))));
            }
            if arm.tool_tasks > 0 {
                let scores = row("pass@k, tool tests too", KS.map(|k| rounded(arm.score(Tier::Tools, k))));
                lines.push(format!("{scores}  of {}", plural(arm.tool_tasks, "task")));
            }
            let means = arm.metrics.get("all").into_iter().flat_map(|all| &all.means);
            lines.extend(
                means.map(|(name, mean)| format!("  {:<24}{mean:>7.3}", one_line(name).replace('_', " "))),
            );
            let outcomes = arm.outcomes.iter().filter(|(_, count)| **count > 0);
            let outcomes: Vec<_> =
                outcomes.map(|(outcome, count)| format!("{count} {}", outcome.name())).collect();
            lines.extend((!outcomes.is_empty()).then(|| format!("  {}", outcomes.join(", "))));
            let differences: Vec<_> =
                arm.differences.iter().map(|(kind, count)| format!("{count} {}", kind.name())).collect();
            lines.extend(
                (!differences.is_empty())
                    .then(|| format!("  past the user tests: {}", differences.join(", "))),
            );
            lines.extend(arm.notes().into_iter().map(|note| format!("  {note}")));
            lines.push(String::new());
        }
        lines.extend(self.warnings.iter().cloned());
        lines.join("\n").trim_end().to_owned() + "\n"
    }

    pub fn to_markdown(&self) -> String {
        let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let rule = (0..header().len()).map(|column| if column == 0 { "---" } else { "---:" }.to_owned());
        let mut lines = vec![row(header()), row(rule.collect())];
        lines.extend(self.arms.iter().map(|arm| row(arm.cells(escape_markdown(&arm.arm), rounded))));
        let notes = self.notes();
        lines.extend((!notes.is_empty()).then(String::new));
        lines.extend(notes.iter().map(|note| format!("- {}", escape_markdown(note))));
        for Table { title, note, header, rows, .. } in
            self.score_tables().into_iter().chain(self.analysis_tables())
        {
            lines.push(format!(
                "\n## {title}\n{}",
                if note.is_empty() { String::new() } else { format!("\n{note}\n") }
            ));
            lines.push(row(header.iter().map(|text| escape_markdown(text)).collect()));
            lines.push(format!("| --- |{}", " ---: |".repeat(header.len() - 1)));
            lines.extend(
                rows.iter().map(|cells| row(cells.iter().map(|cell| escape_markdown(&cell.text)).collect())),
            );
        }
        lines.join("\n") + "\n"
    }

    /// The tables that follow [`Self::to_text`] in a full report.
    pub fn analysis_to_text(&self) -> String {
        let table = |Table { title, note, header, rows, .. }| {
            let rows = rows.into_iter().map(|cells| cells.into_iter().map(|cell| cell.text).collect());
            let rows: Vec<Vec<_>> = [header]
                .into_iter()
                .chain(rows)
                .map(|row: Vec<_>| row.iter().map(|it| one_line(it)).collect())
                .collect();
            let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
            let cell = |(column, text): (usize, &String)| match column {
                0 => format!("  {text:<0$}", width(0)),
                _ => format!("  {text:>0$}", width(column)),
            };
            let lines: String =
                rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect();
            format!("\n{}\n{lines}", format!("{title}. {note}").trim_end())
        };
        self.analysis_tables().into_iter().map(table).collect()
    }

    /// What is left out of each arm, and the warnings.
    pub(super) fn notes(&self) -> Vec<String> {
        let notes = self
            .arms
            .iter()
            .flat_map(|arm| arm.notes().into_iter().map(|note| format!("{}: {note}", arm.arm)));
        notes.chain(self.warnings.iter().cloned()).collect()
    }

    pub fn to_csv(&self) -> String {
        let rows = self.arms.iter().map(|arm| {
            // A spreadsheet would run these as formulas.
            let guard = if arm.arm.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
            let exact = |score: Option<f64>| score.map(|score| score.to_string()).unwrap_or_default();
            arm.cells(format!("{guard}{}", one_line(&arm.arm)), exact)
        });
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in std::iter::once(header()).chain(rows) {
            writer.write_record(row).expect("the rows have one length");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory takes every write")).into_owned()
    }
}

impl ArmReport {
    pub fn score(&self, tier: Tier, k: usize) -> Option<f64> {
        self.scores.get(&tier)?.get(&k).copied()
    }

    /// In the order of [`header`].
    fn cells(&self, name: String, show: impl Fn(Option<f64>) -> String) -> Vec<String> {
        let counts = [self.tasks, self.left_out.len(), self.samples].map(|count| count.to_string());
        let scores = TIERS.into_iter().flat_map(|tier| KS.map(|k| show(self.score(tier, k))));
        let outcomes = Outcome::ALL.map(|outcome| self.outcomes.get(&outcome).unwrap_or(&0).to_string());
        let tools =
            [self.tool_tasks.to_string()].into_iter().chain(KS.map(|k| show(self.score(Tier::Tools, k))));
        [name].into_iter().chain(counts).chain(scores).chain(outcomes).chain(tools).collect()
    }

    fn notes(&self) -> Vec<String> {
        let with = |cause| self.left_out.iter().filter(move |task| task.cause == cause);
        let faults = with(Cause::HarnessError).take(MAX_LISTED);
        let mut notes: Vec<_> =
            faults.map(|task| one_line(&format!("left out {}: {:.200}", task.id, task.detail))).collect();
        for (count, why) in [
            (
                with(Cause::HarnessError).skip(MAX_LISTED).count(),
                "more for harness errors; --format json lists all",
            ),
            (with(Cause::Unfinished).count(), "not finished; the command that began the run resumes it"),
            (with(Cause::NoSamples).count(), "with no samples"),
        ] {
            notes.extend((count > 0).then(|| format!("left out {} {why}", plural(count, "task"))));
        }
        if let Some(k) = KS.into_iter().find(|k| self.tasks > 0 && self.score(Tier::User, *k).is_none()) {
            notes.push(format!("no scores from k={k} on, since a task has fewer samples"));
        }
        notes
    }
}

fn header() -> Vec<String> {
    let scores = TIERS.into_iter().flat_map(|tier| KS.map(|k| format!("{}@{k}", tier.name())));
    let outcomes = Outcome::ALL.map(|outcome| outcome.name().to_owned());
    ["arm", "tasks", "left_out", "samples"]
        .map(str::to_owned)
        .into_iter()
        .chain(scores)
        .chain(outcomes)
        // Last, so that the others keep the places that scripts know them by.
        .chain(["tool_tasks".to_owned()])
        .chain(KS.map(|k| format!("tools@{k}")))
        .collect()
}

fn rounded(score: Option<f64>) -> String {
    score.map_or("-".to_owned(), |score| format!("{score:.3}"))
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn escape_markdown(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|&~$#!".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text).chars().flat_map(escape).collect()
}
