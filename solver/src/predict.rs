//! Labels for a batch of samples. The screen's scores settle nearly all, and the rest are evaluated
//! one at a time.

use rayon::prelude::*;
use svmcert_common::{Dataset, Evaluator, Score};

use crate::stage::Stage;
use crate::votes;

/// A sample's class, and an upper bound on its deciding score.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    pub class: usize,
    pub upper: f64,
}

/// Predicts the samples, on the current rayon pool.
pub fn predict(
    screen: Option<&dyn Stage>,
    evaluator: &Evaluator,
    data: &Dataset,
    samples: &[u32],
) -> Vec<Prediction> {
    let model = evaluator.model();
    let decide = |sample: u32, rough: Option<Vec<Score>>| {
        let certain =
            rough.and_then(|scores| Some((model.standings(&scores).certain_winner()?, scores)));
        let (class, scores) = certain.unwrap_or_else(|| {
            let scores = evaluator.scores(&data.point(sample));
            (model.vote(scores.iter().map(|score| score.value)), scores)
        });
        Prediction { class, upper: votes::deciding_score_ceiling(model, class, &scores) }
    };
    let predict_panel = |panel: &[u32]| -> Vec<Prediction> {
        let mut rough = screen.into_iter().flat_map(|screen| screen.scores(evaluator, data, panel));
        panel.iter().map(|&sample| decide(sample, rough.next())).collect()
    };
    samples.par_chunks(screen.map_or(1, Stage::width)).flat_map_iter(predict_panel).collect()
}
