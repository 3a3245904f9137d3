//! The memory plan for cards, made before any weight is read: which layers go where, and what is left for the pool.

use crate::PAGE_TOKENS;

/// The pool when no limit is given.
const DEFAULT_POOL_TOKENS: usize = 262_144;
const SMALLEST_POOL_TOKENS: usize = 2048;
const FEWEST_STEP_ROWS: usize = 256;
/// Large steps give way to the pool until it has this many tokens for each of their rows.
const POOL_TOKENS_PER_ROW: usize = 16;
/// The kernels index a cache's positions with `int`.
const MOST_PAGES: usize = i32::MAX as usize / PAGE_TOKENS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub pages: usize,
    pub step_rows: usize,
}

/// In bytes on a card.
#[derive(Clone, Debug)]
pub struct Needs {
    pub embedding: u64,
    pub layers: Vec<u64>,
    /// Nothing when it is tied to the embedding.
    pub output: Option<u64>,
    pub layer_page: u64,
    pub row: u64,
    /// On each card, whatever the size of a step.
    pub scratch: u64,
    pub most_step_rows: usize,
}

#[derive(Debug)]
pub struct Placement {
    /// For each card.
    pub layer_counts: Vec<usize>,
    /// What each card has left over.
    pub spare_bytes: Vec<u64>,
    pub capacity: Capacity,
}

impl Needs {
    /// `rooms` has the bytes that each card can give. The pool takes them all only if `fills`.
    pub fn place(&self, rooms: &[u64], fills: bool) -> Result<Placement, String> {
        if rooms.len() > self.layers.len() {
            return Err(format!("the model has only {} layers; use fewer cards", self.layers.len()));
        }
        let mut step_rows = self.most_step_rows;
        while step_rows > FEWEST_STEP_ROWS
            && self.most_pages(rooms, step_rows) * PAGE_TOKENS < POOL_TOKENS_PER_ROW * step_rows
        {
            step_rows /= 2;
        }
        // The split that allows the largest pool is also the most even.
        let pages = self.most_pages(rooms, step_rows);
        match self
            .split(rooms, Capacity { pages, step_rows })
            .filter(|_| pages * PAGE_TOKENS >= SMALLEST_POOL_TOKENS)
        {
            Some(layer_counts) => {
                let pages = if fills { pages } else { pages.min(DEFAULT_POOL_TOKENS / PAGE_TOKENS) };
                let mut layers = self.layers.iter().map(|layer| layer + pages as u64 * self.layer_page);
                let spare = rooms.iter().zip(&layer_counts).enumerate().map(|(card, (room, &count))| {
                    room - self.beside_layers(card, rooms.len(), step_rows)
                        - layers.by_ref().take(count).sum::<u64>()
                });
                Ok(Placement {
                    spare_bytes: spare.collect(),
                    layer_counts,
                    capacity: Capacity { pages, step_rows },
                })
            }
            None => Err(self.refusal(rooms)),
        }
    }

    fn most_pages(&self, rooms: &[u64], step_rows: usize) -> usize {
        let fits = |pages| self.split(rooms, Capacity { pages, step_rows }).is_some();
        (0..=MOST_PAGES.ilog2())
            .rev()
            .fold(0, |pages, bit| if fits(pages | 1 << bit) { pages | 1 << bit } else { pages })
    }

    /// Fills each card in turn, and leaves a layer for each one after it.
    fn split(&self, rooms: &[u64], capacity: Capacity) -> Option<Vec<usize>> {
        let mut layers = &self.layers[..];
        let counts = rooms.iter().enumerate().map(|(card, room)| {
            let mut room = room.checked_sub(self.beside_layers(card, rooms.len(), capacity.step_rows))?;
            let offered = &layers[..layers.len() - (rooms.len() - 1 - card)];
            let taken = offered.iter().map_while(|layer| {
                room = room.checked_sub(layer + capacity.pages as u64 * self.layer_page)?;
                Some(())
            });
            let count = Some(taken.count()).filter(|&count| count > 0)?;
            layers = &layers[count..];
            Some(count)
        });
        counts.collect::<Option<_>>().filter(|_| layers.is_empty())
    }

    fn beside_layers(&self, card: usize, cards: usize, step_rows: usize) -> u64 {
        let output = self.output.unwrap_or(if cards > 1 { self.embedding } else { 0 });
        let tables = u64::from(card == 0) * self.embedding + u64::from(card + 1 == cards) * output;
        tables + self.scratch + step_rows as u64 * self.row
    }

    fn refusal(&self, rooms: &[u64]) -> String {
        let layers: u64 = self.layers.iter().sum();
        let weights = layers + self.embedding + self.output.unwrap_or(0);
        let pool = (self.layers.len() * SMALLEST_POOL_TOKENS / PAGE_TOKENS) as u64 * self.layer_page;
        let beside: u64 =
            (0..rooms.len()).map(|card| self.beside_layers(card, rooms.len(), FEWEST_STEP_ROWS)).sum();
        let (least, room) = (layers + pool + beside, rooms.iter().sum::<u64>());
        let each: Vec<_> = rooms.iter().map(|room| (room >> 20).to_string()).collect();
        // Layers are not cut, so each border between cards can waste up to one.
        let waste = (rooms.len() as u64 - 1) * (layers + pool) / self.layers.len() as u64;
        format!(
            "the model needs at least {} MiB, of which {} are weights, and there is room for {}; about {} MiB of \
             weights would fit, so use a smaller model or type such as Q4_K_M, more cards as in `--device cuda:0,1`, \
             or a higher `--memory`",
            (least + waste).div_ceil(1 << 20),
            weights >> 20,
            each.join(" + "),
            room.saturating_sub(least + waste - weights) >> 20,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Qwen 2.5 Coder 32B in Q8_0.
    fn large() -> Needs {
        let (layers, output) = (vec![494 * MIB; 64], Some(789 * MIB));
        Needs {
            embedding: 789 * MIB,
            layers,
            output,
            layer_page: 65_536,
            row: 1_250_000,
            scratch: 840 * MIB,
            most_step_rows: 2048,
        }
    }

    #[test]
    fn a_32b_model_needs_two_cards_of_32_gb_and_shares_them_evenly() {
        let refusal = large().place(&[31_000 * MIB], false).unwrap_err();
        assert!(
            refusal.contains("at least 34852 MiB, of which 33194 are weights, and there is room for 31000"),
            "{refusal}"
        );
        assert!(refusal.contains("about 29342 MiB of weights would fit"), "{refusal}");

        let placement = large().place(&[31_000 * MIB; 2], false).unwrap();
        assert_eq!(placement.layer_counts, [32, 32]);
        assert!(placement.capacity.step_rows == 2048 && placement.capacity.pages * PAGE_TOKENS > 80_000);
    }

    #[test]
    fn steps_shrink_on_a_tight_card_and_the_pool_fills_a_large_one_only_if_told() {
        let capacity = |mebibytes: u64, fills| large().place(&[mebibytes * MIB], fills).unwrap().capacity;
        assert_eq!(
            capacity(34_852, false),
            Capacity { pages: SMALLEST_POOL_TOKENS / PAGE_TOKENS, step_rows: 256 }
        );
        assert_eq!(capacity(140_000, false).pages * PAGE_TOKENS, DEFAULT_POOL_TOKENS);
        assert!(capacity(140_000, true).pages * PAGE_TOKENS > DEFAULT_POOL_TOKENS);
    }

    #[test]
    fn no_card_is_given_more_than_its_room() {
        let (mut rng, mut placed) = (fastrand::Rng::with_seed(0), 0);
        for _ in 0..500 {
            let layers = (0..rng.usize(1..40)).map(|_| rng.u64(100..600) * MIB).collect();
            let needs = Needs { layers, output: rng.bool().then_some(500 * MIB), ..large() };
            let rooms: Vec<_> = (0..rng.usize(1..5)).map(|_| rng.u64(..12_000) * MIB).collect();
            let Ok(Placement { layer_counts, spare_bytes, capacity }) = needs.place(&rooms, rng.bool())
            else {
                continue;
            };
            let mut layers =
                needs.layers.iter().map(|layer| layer + capacity.pages as u64 * needs.layer_page);
            for (card, (&count, &room)) in layer_counts.iter().zip(&rooms).enumerate() {
                let taken: u64 = layers.by_ref().take(count).sum();
                let beside = needs.beside_layers(card, rooms.len(), capacity.step_rows);
                assert!(count > 0 && spare_bytes[card] < room && taken + beside + spare_bytes[card] == room);
            }
            assert_eq!(layer_counts.iter().sum::<usize>(), needs.layers.len());
            placed += 1;
        }
        assert!((100..400).contains(&placed), "the test must reach both outcomes: {placed}");
    }
}
