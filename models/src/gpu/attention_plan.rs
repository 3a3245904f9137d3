//! Divides a batch's attention into items: neighbouring rows, and a run of pages that they all hold.

use std::cmp::Reverse;
use std::ops::Range;

use crate::{Batch, PAGE_TOKENS};

/// Below this a run is not cut, however idle the card.
const SHORTEST_PIECE: usize = 4;
/// A row in one more item writes a partial result and reads it back, which costs about as much as this many pages.
const PAGES_PER_PARTIAL: usize = 2;

/// As in `kernels/attention.cuh`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Item {
    pub first_row: u32,
    pub rows: u32,
    pub first_page: u32,
    pub pages: u32,
    pub first_position: u32,
    pub first_partial: u32,
}

impl Item {
    pub fn words(&self) -> [u32; 6] {
        [self.first_row, self.rows, self.first_page, self.pages, self.first_position, self.first_partial]
    }

    fn row_range(&self) -> Range<usize> {
        self.first_row as usize..(self.first_row + self.rows) as usize
    }
}

#[derive(Default)]
pub struct Plan {
    /// Longest first, so that the card ends on short ones.
    pub items: Vec<Item>,
    pub pages: Vec<u32>,
    pub partial_ids: Vec<u32>,
    pub partial_starts: Vec<u32>,
    item_rows: usize,
    /// How many first pages each segment shares with the next.
    shared: Vec<usize>,
    /// The items before they are cut.
    runs: Vec<Item>,
}

impl Plan {
    /// An item has at most `item_rows` rows. Long runs are cut until there are about `wanted_items`.
    pub fn set(&mut self, batch: &Batch, item_rows: usize, wanted_items: usize) {
        self.item_rows = item_rows;
        self.pages.clear();
        self.runs.clear();
        self.shared.clear();
        self.shared.extend(batch.segments.windows(2).map(|pair| {
            batch.pages(&pair[0]).iter().zip(batch.pages(&pair[1])).take_while(|(a, b)| a == b).count()
        }));
        self.cover(batch, 0..batch.segments.len(), 0);
        self.cut_runs(wanted_items);
        self.number_partials(batch.rows());
    }

    /// Adds the runs of `segments`, whose pages before `covered` are in runs already.
    fn cover(&mut self, batch: &Batch, segments: Range<usize>, mut covered: usize) {
        let rows_of = |some: &Range<usize>| {
            batch.segments[some.start].rows.start..batch.segments[some.end - 1].rows.end
        };
        let Some(&shared) = self.shared[segments.start..segments.end - 1].iter().min() else {
            let len = batch.pages(&batch.segments[segments.start]).len();
            return self.add_runs(batch, rows_of(&segments), covered..len);
        };
        let child_at = |plan: &Self, start: usize| {
            let last = (start..segments.end)
                .find(|&index| index + 1 == segments.end || plan.shared[index] == shared);
            last.map(|last| start..last + 1)
        };

        let children =
            std::iter::successors(child_at(self, segments.start), |child| child_at(self, child.end));
        let items_apart: usize = children.map(|child| rows_of(&child).len().div_ceil(self.item_rows)).sum();
        let rows = rows_of(&segments);
        let saved_pages = (items_apart - rows.len().div_ceil(self.item_rows)) * (shared - covered);
        if saved_pages > PAGES_PER_PARTIAL * rows.len() {
            self.add_runs(batch, rows, covered..shared);
            covered = shared;
        }
        let mut start = segments.start;
        while let Some(child) = child_at(self, start) {
            start = child.end;
            self.cover(batch, child, covered);
        }
    }

    fn add_runs(&mut self, batch: &Batch, rows: Range<usize>, pages: Range<usize>) {
        let first_page = self.pages.len() as u32;
        let ids = &batch.pages(&batch.segments[batch.segment_of(rows.start)])[pages.clone()];
        self.pages.extend(ids.iter().map(|page| page.0));
        for rows in even_pieces(rows, self.item_rows) {
            let last_position =
                batch.positions[rows.clone()].iter().fold(0, |last, &position| position.max(last));
            let seen = pages.start..pages.end.min(last_position / PAGE_TOKENS + 1);
            self.runs.extend((!seen.is_empty()).then_some(Item {
                first_row: rows.start as u32,
                rows: rows.len() as u32,
                first_page,
                pages: seen.len() as u32,
                first_position: (seen.start * PAGE_TOKENS) as u32,
                first_partial: 0,
            }));
        }
    }

    fn cut_runs(&mut self, wanted_items: usize) {
        let total: usize = self.runs.iter().map(|run| run.pages as usize).sum();
        let longest = total.div_ceil(wanted_items).max(SHORTEST_PIECE);
        self.items.clear();
        self.items.extend(self.runs.iter().flat_map(|&run| {
            even_pieces(0..run.pages as usize, longest).map(move |piece| Item {
                first_page: run.first_page + piece.start as u32,
                pages: piece.len() as u32,
                first_position: run.first_position + (piece.start * PAGE_TOKENS) as u32,
                ..run
            })
        }));
        self.items.sort_unstable_by_key(|item| Reverse(item.pages));
    }

    fn number_partials(&mut self, rows: usize) {
        // Each row's entry counts up to the end of its partials, and then back down to their start.
        let starts = &mut self.partial_starts;
        starts.clear();
        starts.resize(rows + 1, 0);
        self.items.iter().flat_map(Item::row_range).for_each(|row| starts[row] += 1);
        (1..=rows).for_each(|row| starts[row] += starts[row - 1]);
        self.partial_ids.clear();
        for item in &mut self.items {
            item.first_partial = self.partial_ids.len() as u32;
            for row in item.row_range() {
                starts[row] -= 1;
                self.partial_ids.push(starts[row]);
            }
        }
    }
}

fn even_pieces(whole: Range<usize>, longest: usize) -> impl Iterator<Item = Range<usize>> {
    let count = whole.len().div_ceil(longest);
    let edge = move |index: usize| whole.start + whole.len() * index / count;
    (0..count).map(move |index| edge(index)..edge(index + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PageId;
    use crate::parity::RaggedTree;

    #[test]
    fn each_row_meets_each_of_its_pages_once_and_has_partials_of_its_own() {
        let (mut plan, mut shared_items) = (Plan::default(), 0);
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let row_counts: Vec<_> = (0..8).map(|_| rng.choice([1, 5, 30, 200]).unwrap()).collect();
            for batch in RaggedTree::grow(seed, &row_counts, 10).steps {
                let item_rows = rng.choice([1, 9, 64]).unwrap();
                plan.set(&batch, item_rows, rng.usize(1..200));
                let mut met = vec![Vec::new(); batch.rows()];
                let mut partials = vec![Vec::new(); batch.rows()];
                for item in &plan.items {
                    let rows = item.row_range();
                    assert!(rows.len() <= item_rows && item.pages > 0);
                    shared_items +=
                        usize::from(batch.segment_of(rows.start) != batch.segment_of(rows.end - 1));
                    for (row, &id) in rows.zip(&plan.partial_ids[item.first_partial as usize..]) {
                        let pages =
                            plan.pages[item.first_page as usize..][..item.pages as usize].iter().copied();
                        let starts =
                            (item.first_position as usize..=batch.positions[row]).step_by(PAGE_TOKENS);
                        met[row].extend(starts.zip(pages.map(PageId)));
                        partials[row].push(id);
                    }
                }
                for (row, (mut met, mut partials)) in met.into_iter().zip(partials).enumerate() {
                    met.sort();
                    partials.sort();
                    let own = batch.pages(&batch.segments[batch.segment_of(row)]).iter().copied();
                    assert!(
                        met.into_iter().eq((0..=batch.positions[row]).step_by(PAGE_TOKENS).zip(own)),
                        "seed {seed}"
                    );
                    assert!(
                        partials.into_iter().eq(plan.partial_starts[row]..plan.partial_starts[row + 1]),
                        "seed {seed}"
                    );
                }
            }
        }
        assert!(shared_items > 100, "the test must reach sharing: {shared_items}");
    }

    #[test]
    fn samples_read_their_prompt_once() {
        let mut batch = Batch::default();
        for sample in 0..8 {
            let pages: Vec<_> = (0..50).chain([50 + sample]).map(PageId).collect();
            batch.push(&[0], 50 * PAGE_TOKENS + 3, &pages, 1);
        }
        let mut plan = Plan::default();
        plan.set(&batch, 9, 1);
        assert_eq!(plan.items.iter().map(|item| item.pages).sum::<u32>(), 50 + 8);
    }
}
