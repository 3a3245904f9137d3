use super::*;
use crate::batch::slot;
use crate::config::Config;
use crate::rope::Pairing;

const PAGES: u32 = 40;

fn config(group: usize, head_dim: usize) -> Config {
    Config {
        layers: 1,
        hidden: 0,
        feed_forward: 0,
        heads: 2 * group,
        kv_heads: 2,
        head_dim,
        vocabulary: 0,
        context: 0,
        norm_epsilon: 0.0,
        rope_base: 0.0,
        rope_pairing: Pairing::Halves,
    }
}

/// Exact in F16.
fn random_rows(rng: &mut fastrand::Rng, count: usize, width: usize) -> Rows {
    let mut rows = Rows::default();
    rows.reshape(count, width);
    rows.values_mut().fill_with(|| f32::from(rng.i8(..)) / 128.0);
    rows
}

/// Each sequence starts as the one before does, for any number of pages.
fn random_tree(rng: &mut fastrand::Rng) -> Batch {
    let (mut batch, mut pages) = (Batch::default(), Vec::new());
    for _ in 0..rng.usize(1..9) {
        pages.truncate(rng.usize(..=8));
        pages.resize_with(8, || PageId(rng.u32(..PAGES)));
        let rows = rng.choice([1, 1, 1, 2, 20]).unwrap();
        batch.push(&vec![0; rows], rng.usize(..100), &pages, 0);
    }
    batch
}

#[test]
fn every_instruction_set_attends_by_the_definition_over_any_tree() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (group, dim) in [(1, 64), (3, 64), (4, 128), (7, 128)].repeat(8) {
        let (config, batch, slots) =
            (config(group, dim), random_tree(&mut rng), PAGES as usize * PAGE_TOKENS);
        let [keys, values] = [(); 2].map(|()| random_rows(&mut rng, slots, config.kv_width()));
        let queries = random_rows(&mut rng, batch.rows(), config.query_width());
        let mut plan = Plan::default();
        plan.set(&batch, group);

        let results = Isa::all().map(|isa| {
            let (mut cache, mut out) = (Cache::new(&config, PAGES as usize).unwrap(), Rows::default());
            (0..slots).for_each(|slot| cache.write(isa, 0, slot, keys.row(slot), values.row(slot)));
            Attention { batch: &batch, plan: &plan, cache: &cache, layer: 0, group, queries: &queries }
                .run(isa, &mut out);
            out
        });
        let results: Vec<_> = results.collect();
        assert!(results.iter().all(|result| result.values() == results[0].values()));

        for (index, found) in results[0].values().chunks(dim).enumerate() {
            let (row, head) = (index / config.heads, index % config.heads);
            let pages = batch.pages(&batch.segments[batch.segment_of(row)]);
            let at = |rows: &Rows, position, column| {
                f64::from(rows.row(slot(pages, position))[head / group * dim + column])
            };
            let score = |position| {
                (0..dim).map(|i| f64::from(queries.row(row)[head * dim + i]) * at(&keys, position, i)).sum()
            };
            let weights: Vec<_> = (0..=batch.positions[row]).map(score).map(f64::exp).collect();
            let total: f64 = weights.iter().sum();
            for (column, &found) in found.iter().enumerate() {
                let terms = weights
                    .iter()
                    .enumerate()
                    .map(|(position, weight)| weight * at(&values, position, column));
                assert!(
                    (f64::from(found) - terms.sum::<f64>() / total).abs() < 1e-5,
                    "row {row}, head {head}"
                );
            }
        }
    }
}
