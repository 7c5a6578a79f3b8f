//! What a client's folder already holds of a job.

use std::collections::HashSet;

use prost::Message;
use svmcert_common::Progress;
use svmcert_proto::{Malformed, Unit, v1};
use svmcert_store::{JobResults, Undecided};
use tonic::Status;

use super::validation::{Validator, reject};

/// The seed's samples that are further on than the job's own, after the same validation as a worker's.
pub(super) fn news(
    seed: &[u8],
    results: &mut JobResults,
    validator: &Validator,
) -> Result<Vec<(Unit, Progress)>, Status> {
    let pages = v1::Seed::decode(seed).map_err(Malformed::from)?.results;
    let unit = |classifier, message: &v1::Progress| Unit { classifier, sample: message.sample };
    let units = pages.iter().flat_map(|page| page.samples.iter().map(|m| unit(page.classifier, m)));
    let mut unfinished: HashSet<Unit> = units.collect();
    if !unfinished.iter().all(|&unit| validator.knows(unit)) {
        return Err(Malformed::Field("a sample of the seed").into());
    }
    results.recover(Undecided::Retry, |unit, _| _ = unfinished.remove(&unit), |_, _| ())?;

    let mut news = Vec::new();
    for page in pages {
        for message in page.samples {
            let (unit, mut progress): (_, Progress) =
                (unit(page.classifier, &message), message.try_into()?);
            if unfinished.remove(&unit) && results.is_behind(unit, &progress)? {
                if let Some(fault) = validator.fault(unit, &progress.findings) {
                    reject(&validator.job, unit, &mut progress, fault);
                }
                if !validator.job.settings.certificates {
                    progress.findings.drop_certificates();
                }
                news.push((unit, progress));
            }
        }
    }
    Ok(news)
}
