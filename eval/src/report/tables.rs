//! The tables of a study, once for all formats. A cell holds plain text, which each format escapes.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{ArmReport, Band, Comparison, KS, Report, statistics};
use crate::records::Tier;

const TIERS: [Tier; 4] = [Tier::Compiled, Tier::Exceptional, Tier::User, Tier::Tools];

#[derive(Serialize)]
pub(super) struct Table {
    pub title: String,
    pub note: String,
    pub header: Vec<String>,
    /// The first cell of a row names it.
    pub rows: Vec<Vec<Cell>>,
    /// How a page draws the cells that have a value.
    pub plot: Option<&'static str>,
}

#[derive(Default, Serialize)]
pub(super) struct Cell {
    pub text: String,
    /// A page's address for the samples behind it.
    pub link: Option<String>,
    pub value: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

fn plain(text: impl ToString) -> Cell {
    Cell { text: text.to_string(), ..Cell::default() }
}

fn linked(text: impl ToString, link: String) -> Cell {
    Cell { link: Some(link), ..plain(text) }
}

fn score(value: Option<f64>, tasks: usize, link: String) -> Cell {
    let Some(value) = value else { return plain("-") };
    let interval @ [low, high] = statistics::interval(value, tasks);
    let text = format!("{:.1} ({:.0} to {:.0})", 100.0 * value, 100.0 * low, 100.0 * high);
    Cell { value: Some(value), interval: Some(interval), ..linked(text, link) }
}

impl Report {
    /// The paper's main table: one for each k.
    pub(super) fn score_tables(&self) -> Vec<Table> {
        let has_tools = self.arms.iter().any(|arm| arm.kind == "throws");
        let tiers = &TIERS[..if has_tools { 4 } else { 3 }];
        let table = |k| {
            let cells = |index, arm: &ArmReport| {
                let tasks = |tier| if tier == Tier::Tools { arm.tool_tasks } else { arm.tasks };
                let cell = |&tier: &Tier| {
                    score(arm.score(tier, k), tasks(tier), format!("arm={index}&tier={}", tier.name()))
                };
                let count = if has_tools {
                    format!("{} / {}", arm.tasks, arm.tool_tasks)
                } else {
                    arm.tasks.to_string()
                };
                let count = linked(count, format!("arm={index}"));
                arm.score(Tier::User, k).map(|_| [count].into_iter().chain(tiers.iter().map(cell)).collect())
            };
            let header = [if has_tools { "Tasks / with tool tests" } else { "Tasks" }].into_iter();
            let header = header.chain(self.wording().tiers).chain(has_tools.then_some("Tool tests too"));
            self.by_arm(format!("pass@{k}"), "In percent, with 95% intervals.", header, Some("bars"), cells)
        };
        KS.into_iter().filter_map(table).collect()
    }

    /// All the others that there is data for.
    pub(super) fn analysis_tables(&self) -> Vec<Table> {
        let factors = [
            ("prompt", "Prompts and ablations"),
            ("model", "Models"),
            ("decode", "Decoding"),
            ("repair", "Gain of each round of repair"),
            ("other", "Other arms"),
        ];
        let mut tables = Vec::from_iter(self.measures().into_iter().chain(self.repair_curve()));
        tables.extend(factors.into_iter().filter_map(|(factor, title)| self.comparisons_of(factor, title)));
        tables.extend(self.bands("Lines of the reference", "lines", |arm| &arm.by_lines));
        tables.extend(self.bands("Cyclomatic complexity", "complexity", |arm| &arm.by_complexity));
        // Without a method or a message, as in verdicts from elsewhere, the outcomes say it all.
        if self.arms.iter().any(|arm| arm.distinct_samples.is_some()) {
            tables.extend(self.counts("Causes of failure", "cause", |arm| {
                arm.causes.iter().map(|(it, n)| (*it, *n)).collect()
            }));
        }
        let classes =
            |arm: &ArmReport| arm.differences.iter().map(|(class, count)| (class.name(), *count)).collect();
        tables.extend(self.counts(
            "Samples that pass the user's tests, against the reference",
            "difference",
            classes,
        ));
        tables.extend(self.costs());
        tables
    }

    fn by_arm(
        &self,
        title: String,
        note: &'static str,
        header: impl IntoIterator<Item = impl ToString>,
        plot: Option<&'static str>,
        cells: impl Fn(usize, &ArmReport) -> Option<Vec<Cell>>,
    ) -> Option<Table> {
        let row = |(index, arm): (usize, &ArmReport)| {
            Some([plain(&arm.arm)].into_iter().chain(cells(index, arm)?).collect())
        };
        let rows: Vec<_> = self.arms.iter().enumerate().filter_map(row).collect();
        let header =
            ["Arm".to_owned()].into_iter().chain(header.into_iter().map(|it| it.to_string())).collect();
        (!rows.is_empty()).then_some(Table { title, note: note.to_owned(), header, rows, plot })
    }

    fn measures(&self) -> Option<Table> {
        let groups = || {
            self.arms
                .iter()
                .enumerate()
                .flat_map(|(index, arm)| arm.metrics.iter().map(move |it| (index, arm, it)))
        };
        let names = BTreeSet::from_iter(groups().flat_map(|(_, _, (_, measures))| measures.means.keys()));
        let rows = groups().map(|(index, arm, (group, measures))| {
            let means = names
                .iter()
                .map(|name| measures.means.get(*name).map_or("-".to_owned(), |it| format!("{it:.3}")));
            let cells = [measures.tasks.to_string()].into_iter().chain(means);
            let cells = cells.map(|text| linked(text, format!("arm={index}")));
            [plain(format!("{}: {}", arm.arm, group.replace('_', " ")))].into_iter().chain(cells).collect()
        });
        let header =
            ["Arm", "Tasks"].map(String::from).into_iter().chain(names.iter().map(|it| it.replace('_', " ")));
        (!names.is_empty()).then(|| Table {
            title: "Measures".to_owned(),
            note: "Means over the tasks.".to_owned(),
            header: header.collect(),
            rows: rows.collect(),
            plot: None,
        })
    }

    /// The paper's 5, if every arm has it.
    fn middle_k(&self) -> usize {
        if self.arms.iter().all(|arm| arm.score(Tier::User, 5).is_some()) { 5 } else { 1 }
    }

    fn repair_curve(&self) -> Option<Table> {
        let (rounds, k) =
            (self.arms.iter().map(|arm| arm.round).max().filter(|it| *it > 0)?, self.middle_k());
        let cells = |index: usize, arm: &ArmReport| {
            let cell =
                |round| match self.arms.get(index + round as usize).filter(|later| later.round == round) {
                    Some(it) => score(
                        it.score(Tier::User, k),
                        it.tasks,
                        format!("arm={}&tier=user", index + round as usize),
                    ),
                    None => plain("-"),
                };
            (arm.round == 0).then(|| (0..=rounds).map(cell).collect())
        };
        let header = (0..=rounds).map(|round| format!("Round {round}"));
        self.by_arm(format!("Repair: pass@{k} on {}", self.wording().goal), "", header, Some("lines"), cells)
    }

    fn comparisons_of(&self, factor: &str, title: &str) -> Option<Table> {
        let chosen: Vec<_> = self.comparisons.iter().filter(|it| it.factor == factor).collect();
        let ks = BTreeSet::from_iter(
            chosen.iter().filter_map(|it| it.gains.get(&Tier::User)).flat_map(|it| it.keys().copied()),
        );
        let ks = BTreeSet::from_iter(ks.first().into_iter().chain(ks.last()).copied());
        let row = |it: &&Comparison| {
            let index = |name: &str| self.arms.iter().position(|arm| arm.arm == name).unwrap_or(0);
            let link = |solved: &str| {
                format!("arm={}&against={}&solved={solved}", index(&it.arm), index(&it.baseline))
            };
            let mut cells =
                vec![plain(format!("{} against {}", it.arm, it.baseline)), linked(it.tasks, link(""))];
            for k in &ks {
                cells.extend(match it.gains.get(&Tier::User).and_then(|gains| gains.get(k)) {
                    Some(gain) => {
                        let [mean, low, high] =
                            [gain.mean, gain.interval[0], gain.interval[1]].map(|it| 100.0 * it);
                        let p = if gain.adjusted_p < 0.001 {
                            "< 0.001".to_owned()
                        } else {
                            format!("{:.3}", gain.adjusted_p)
                        };
                        [
                            linked(format!("{mean:+.1} ({low:+.1} to {high:+.1})"), link("")),
                            linked(p, link("")),
                        ]
                    }
                    None => [plain("-"), plain("-")],
                });
            }
            let overlap = [
                (it.solved_by_both, "both"),
                (it.solved_by_arm_only, "arm"),
                (it.solved_by_baseline_only, "baseline"),
            ];
            cells.extend(overlap.map(|(count, solved)| linked(count, link(solved))));
            cells
        };
        let header = (["Arms", "Tasks"].map(String::from).into_iter())
            .chain(ks.iter().flat_map(|k| [format!("Gain in pass@{k}"), "p".to_owned()]))
            .chain(["Both solve", "Only the first", "Only the second"].map(String::from));
        (!chosen.is_empty()).then(|| Table {
            title: title.to_owned(),
            note: format!(
                "On {}, in points, with 95% intervals. p is from a paired t-test, adjusted by Holm's method.",
                self.wording().goal
            ),
            header: header.collect(),
            rows: chosen.iter().map(row).collect(),
            plot: None,
        })
    }

    fn bands(&self, title: &str, measure: &str, of: fn(&ArmReport) -> &Vec<Band>) -> Option<Table> {
        let (k, ranges) = (
            self.middle_k(),
            BTreeSet::from_iter(self.arms.iter().flat_map(of).map(|it| (it.least, it.most))),
        );
        let cells = |index, arm: &ArmReport| {
            let cell = |&(least, most): &(usize, Option<usize>)| match of(arm)
                .iter()
                .find(|band| band.least == least)
            {
                Some(band) => {
                    let link = format!(
                        "arm={index}&tier=user&{measure}={least}-{}",
                        most.map_or(String::new(), |it| it.to_string())
                    );
                    let cell = score(band.scores.get(&k).copied(), band.tasks, link);
                    Cell { text: format!("{}, of {}", cell.text, band.tasks), ..cell }
                }
                None => plain("-"),
            };
            (!of(arm).is_empty()).then(|| ranges.iter().map(cell).collect())
        };
        let header = ranges.iter().map(|(least, most)| {
            most.map_or(format!("{least} or more"), |most| format!("{least} to {most}"))
        });
        self.by_arm(format!("{title}: pass@{k} on {}", self.wording().goal), "", header, Some("lines"), cells)
    }

    /// With the arms as columns, since the kinds are many.
    fn counts(
        &self,
        title: &str,
        field: &str,
        of: fn(&ArmReport) -> Vec<(&'static str, usize)>,
    ) -> Option<Table> {
        let row = |kind: &'static str| {
            let cell = |(index, arm)| {
                let count = of(arm).into_iter().find(|(name, _)| *name == kind).map_or(0, |(_, count)| count);
                linked(count, format!("arm={index}&{field}={kind}"))
            };
            [plain(kind.replace('_', " "))]
                .into_iter()
                .chain(self.arms.iter().enumerate().map(cell))
                .collect()
        };
        let rows: Vec<_> = BTreeSet::from_iter(self.arms.iter().flat_map(of).map(|(kind, _)| kind))
            .into_iter()
            .map(row)
            .collect();
        let header =
            ["Samples".to_owned()].into_iter().chain(self.arms.iter().map(|arm| arm.arm.clone())).collect();
        (!rows.is_empty()).then(|| Table {
            title: title.to_owned(),
            note: String::new(),
            header,
            rows,
            plot: None,
        })
    }

    fn costs(&self) -> Option<Table> {
        let cells = |index, arm: &ArmReport| {
            let mut texts = vec![format!("{:.1}", arm.distinct_samples?)];
            texts.push(arm.outcomes.get(&crate::records::Outcome::HarnessError).unwrap_or(&0).to_string());
            texts.extend(arm.cost.as_ref().map_or(["-"; 4].map(String::from), |cost| {
                let peak = cost.peak_memory_bytes + cost.peak_device_bytes;
                [
                    format!(
                        "{}{:.0}",
                        if cost.measured_samples < cost.samples { "over " } else { "" },
                        cost.seconds
                    ),
                    cost.output_tokens.to_string(),
                    format!("{:.0}", cost.tokens_per_second),
                    if peak == 0 { "-".to_owned() } else { (peak >> 20).to_string() },
                ]
            }));
            Some(texts.into_iter().map(|text| linked(text, format!("arm={index}"))).collect())
        };
        let header =
            ["Distinct samples a task", "Harness errors", "Seconds", "Output tokens", "Tokens/s", "Peak MiB"];
        let note = "Of sampling, with earlier rounds. A command that was killed left no figures, and then it says \"over\".";
        self.by_arm("Variety and cost".to_owned(), note, header, None, cells)
    }
}
