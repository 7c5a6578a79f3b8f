//! Labels or outputs for a batch of samples. The screen's scores settle nearly all labels, and the
//! rest are evaluated one at a time.

use rayon::prelude::*;
use svmcert_common::{Dataset, Evaluator, Output, Runtime, Score};

use crate::bound::screen::Screen;
use crate::property::deciding_score_ceiling;

#[derive(Debug)]
pub struct Prediction {
    pub class: usize,
    /// The other classes that the runtime may give the sample, where only its rounding decides.
    pub others: Vec<usize>,
    /// An upper bound on its deciding score.
    pub upper: f64,
}

/// Predicts the samples, on the current rayon pool.
pub fn predict(
    screen: Option<&dyn Screen>,
    evaluator: &Evaluator,
    data: &Dataset,
    samples: &[u32],
) -> Vec<Prediction> {
    let model = evaluator.model();
    let decide = |sample: u32, rough: Option<Vec<Score>>| {
        let certain =
            rough.and_then(|scores| Some((model.standings(&scores).certain_winner()?, scores)));
        let mut others = Vec::new();
        let (class, scores) = certain.unwrap_or_else(|| {
            let scores = evaluator.scores(&data.point(sample));
            let (class, standings) =
                (model.vote(scores.iter().map(|s| s.value)), model.standings(&scores));
            // LIBSVM's arithmetic is replayed bit for bit, so it leaves no doubt.
            if model.parts().runtime != Runtime::Libsvm {
                let may_win = |&other: &usize| other != class && !standings.certainly_loses(other);
                others.extend((0..model.classes().len()).filter(may_win));
            }
            (class, scores)
        });
        Prediction { class, others, upper: deciding_score_ceiling(model, class, &scores) }
    };
    let predict_panel = |panel: &[u32]| -> Vec<Prediction> {
        let mut rough = screen.into_iter().flat_map(|screen| screen.scores(evaluator, data, panel));
        panel.iter().map(|&sample| decide(sample, rough.next())).collect()
    };
    samples.par_chunks(screen.map_or(1, Screen::width)).flat_map_iter(predict_panel).collect()
}

/// A regressor's outputs. The screen's f32 scores would have too few digits.
pub fn outputs(
    evaluator: &Evaluator,
    data: &Dataset,
    samples: &[u32],
) -> impl IndexedParallelIterator<Item = Output> {
    samples.par_iter().map(|&sample| evaluator.output(&data.point(sample)))
}
