//! The description of one forward pass.

use std::ops::Range;

pub type Token = u32;

/// Positions per page of the KV cache. Page `i` of a sequence always holds positions `16 i..16 (i + 1)`.
pub const PAGE_TOKENS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PageId(pub u32);

impl PageId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The rows of one forward pass: runs of new tokens, each continuing its own sequence.
#[derive(Debug, Default)]
pub struct Batch {
    pub(crate) tokens: Vec<Token>,
    pub(crate) positions: Vec<usize>,
    /// Where each row's key and value go: `page * PAGE_TOKENS + offset`.
    pub(crate) slots: Vec<usize>,
    pub(crate) segments: Vec<Segment>,
    pub(crate) logit_rows: Vec<u32>,
    pub(crate) copies: Vec<(PageId, PageId)>,
    pages: Vec<PageId>,
}

#[derive(Debug)]
pub(crate) struct Segment {
    pub rows: Range<usize>,
    pages: Range<usize>,
}

impl Batch {
    pub fn clear(&mut self) {
        self.tokens.clear();
        self.positions.clear();
        self.slots.clear();
        self.segments.clear();
        self.logit_rows.clear();
        self.copies.clear();
        self.pages.clear();
    }

    /// Adds `tokens` after the `cached_len` positions that `pages` already hold, and asks for the logits of
    /// the last `logit_count` of them.
    ///
    /// # Panics
    /// If `pages` has no room for the tokens, or there are fewer tokens than `logit_count`.
    pub fn push(&mut self, tokens: &[Token], cached_len: usize, pages: &[PageId], logit_count: usize) {
        assert!(!tokens.is_empty() && logit_count <= tokens.len());
        let positions = cached_len..cached_len + tokens.len();
        let pages = &pages[..positions.end.div_ceil(PAGE_TOKENS)];
        let rows = self.rows()..self.rows() + tokens.len();
        self.logit_rows.extend((rows.end - logit_count..rows.end).map(|row| row as u32));
        self.segments.push(Segment { rows, pages: self.pages.len()..self.pages.len() + pages.len() });
        self.tokens.extend(tokens);
        self.slots.extend(positions.clone().map(|position| slot(pages, position)));
        self.positions.extend(positions);
        self.pages.extend(pages);
    }

    /// Copies a page before any row is computed. Copies run in the order given.
    pub fn copy_page(&mut self, from: PageId, to: PageId) {
        self.copies.push((from, to));
    }

    pub fn rows(&self) -> usize {
        self.tokens.len()
    }

    /// For a scripted stand-in for the model: applies the batch to a pool that holds the tokens themselves, and
    /// gives the sequence that each row of logits would continue.
    #[doc(hidden)]
    pub fn replay(&self, pool: &mut [Token]) -> Vec<Vec<Token>> {
        for (from, to) in &self.copies {
            pool.copy_within(
                from.index() * PAGE_TOKENS..(from.index() + 1) * PAGE_TOKENS,
                to.index() * PAGE_TOKENS,
            );
        }
        self.slots.iter().zip(&self.tokens).for_each(|(&slot, &token)| pool[slot] = token);
        let sequence = |row: usize| {
            let segment = &self.segments[self.segment_of(row)];
            (0..=self.positions[row]).map(|position| pool[slot(self.pages(segment), position)]).collect()
        };
        self.logit_rows.iter().map(|&row| sequence(row as usize)).collect()
    }

    pub(crate) fn segment_of(&self, row: usize) -> usize {
        self.segments.partition_point(|segment| segment.rows.end <= row)
    }

    pub(crate) fn pages(&self, segment: &Segment) -> &[PageId] {
        &self.pages[segment.pages.clone()]
    }

    pub(crate) fn highest_page(&self) -> Option<PageId> {
        self.pages.iter().copied().chain(self.copies.iter().flat_map(|&(from, to)| [from, to])).max()
    }
}

pub(crate) fn slot(pages: &[PageId], position: usize) -> usize {
    pages[position / PAGE_TOKENS].index() * PAGE_TOKENS + position % PAGE_TOKENS
}
