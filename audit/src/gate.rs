//! What a check demands of its figures.

use crate::file::EntryValue;
use crate::{CheckEntry, CheckRequest, LineError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GateKind {
    MinCertifiedAccuracy,
    MinProvableRobustness,
    /// Against the last passing run.
    MaxDrop,
    /// Against the best passing run, so that small drops cannot add up.
    MaxTotalDrop,
    /// On the widest proved range of an output.
    MaxWidth,
    MaxMeanWidth,
    /// That the checker confirms the results. It is an option of `verify`, and has no limit.
    Certificates,
}

impl GateKind {
    /// Those that have a limit.
    pub const ALL: [Self; 6] = [
        Self::MinCertifiedAccuracy,
        Self::MinProvableRobustness,
        Self::MaxDrop,
        Self::MaxTotalDrop,
        Self::MaxWidth,
        Self::MaxMeanWidth,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::MinCertifiedAccuracy => "min_certified_accuracy",
            Self::MinProvableRobustness => "min_provable_robustness",
            Self::MaxDrop => "max_drop",
            Self::MaxTotalDrop => "max_total_drop",
            Self::MaxWidth => "max_width",
            Self::MaxMeanWidth => "max_mean_width",
            Self::Certificates => "certificates",
        }
    }

    /// Whether it is about ranges, in the output's units. The others are about verdicts, in percent.
    pub fn is_width(self) -> bool {
        matches!(self, Self::MaxWidth | Self::MaxMeanWidth)
    }

    /// Whether it needs an earlier run.
    pub fn is_drop(self) -> bool {
        matches!(self, Self::MaxDrop | Self::MaxTotalDrop)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Gate {
    pub kind: GateKind,
    pub line: usize,
    /// One for all radii, or one for each by ascending radius.
    limits: Vec<f64>,
}

impl Gate {
    pub fn new(
        kind: GateKind,
        entry: &CheckEntry,
        asked: &CheckRequest,
    ) -> Result<Self, LineError> {
        let items = entry.items()?;
        let number = |item: &String| {
            if kind.is_width() {
                let width =
                    item.parse().ok().filter(|width: &f64| width.is_finite() && *width >= 0.0);
                let what = "takes widths in the output's units";
                return width.ok_or_else(|| entry.mistake(format!("{what}, but has {item:?}")));
            }
            let number = item.trim_end_matches('%').trim().parse::<f64>().ok();
            number.filter(|number| (0.0..=100.0).contains(number)).ok_or_else(|| {
                entry.mistake(format!("takes numbers from 0 to 100, but has {item:?}"))
            })
        };
        let mut limits: Vec<f64> = items.iter().map(number).collect::<Result<_, _>>()?;

        // Read as percent, 0.9 would let nearly any model pass.
        if let Some(small) = limits.iter().find(|&&limit| limit > 0.0)
            && limits.iter().all(|&limit| limit <= 1.0)
            && !kind.is_drop()
            && !kind.is_width()
            && !entry.value.text().contains('%')
        {
            return Err(entry.mistake(format!(
                "is in percent, but {small} looks like a fraction. Multiply it by 100, or write \
                 \"{small}%\" if that is what you mean"
            )));
        }

        if let EntryValue::List(_) = entry.value {
            let (given, listed) = (limits.len(), asked.listed.len());
            if given != listed {
                return Err(entry.mistake(format!(
                    "lists {given}, but `eps` lists {listed}. Give a value for each, or one number \
                     without brackets"
                )));
            }
            if listed != asked.request.radii.len() {
                return Err(entry.mistake("has a value for each eps, but an eps is listed twice"));
            }
            let mut paired: Vec<_> = asked.listed.iter().zip(limits).collect();
            paired.sort_by(|a, b| a.0.total_cmp(b.0));
            limits = paired.into_iter().map(|pair| pair.1).collect();
        }
        Ok(Self { kind, line: entry.line, limits })
    }

    /// The limit at a position in the ascending radii.
    pub fn limit(&self, radius: usize) -> f64 {
        if let [all] = self.limits[..] { all } else { self.limits[radius] }
    }
}
