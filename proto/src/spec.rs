//! A job as a small description that names its large inputs by hash.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use prost::Message;
use svmcert_common::{Amount, Classifier, Dataset, Job, Model, Property, Radii, Region, Settings};

use crate::v1::property::Kind;
use crate::v1::{self, JobSize, JobSpec, job_spec};
use crate::{Content, Digest, Digests, JobId, Malformed};

impl From<Digest> for JobId {
    fn from(Digest([a, b, c, d, e, f, g, h, ..]): Digest) -> Self {
        Self(u64::from_be_bytes([a, b, c, d, e, f, g, h]))
    }
}

/// Which tasks a job has, without its models and data.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskList {
    /// Each classifier's samples, ascending.
    pub samples: Vec<Vec<u32>>,
    /// The radii.
    pub radii: Radii,
    /// How hard to try.
    pub settings: Settings,
}

/// A sample's position among a classifier's ascending samples.
pub fn position(samples: &[u32], sample: u32) -> Option<usize> {
    // Most lists have no gaps, and a search of millions misses the cache.
    let guess = sample.wrapping_sub(*samples.first()?) as usize;
    if samples.get(guess) == Some(&sample) {
        return Some(guess);
    }
    samples.binary_search(&sample).ok()
}

impl From<&Job> for TaskList {
    fn from(job: &Job) -> Self {
        let samples = job.classifiers.iter().map(|entry| entry.samples.clone()).collect();
        Self { samples, radii: job.radii.clone(), settings: job.settings }
    }
}

impl v1::Property {
    /// None for the label, so that a classifier's job keeps the hash that it always had.
    pub fn new(property: Property) -> Option<Self> {
        let kind = match property {
            Property::Label => return None,
            // Adding zero turns −0 into 0.
            Property::Threshold(threshold) => Kind::Threshold(threshold + 0.0),
            Property::Within(Amount::Absolute(distance)) => Kind::Within(distance),
            Property::Within(Amount::Percent(percent)) => Kind::WithinPercent(percent),
            Property::Range(Amount::Absolute(tolerance)) => Kind::Range(tolerance),
            Property::Range(Amount::Percent(percent)) => Kind::RangePercent(percent),
        };
        Some(Self { kind: Some(kind) })
    }
}

impl TryFrom<v1::Property> for Property {
    type Error = Malformed;

    fn try_from(message: v1::Property) -> Result<Self, Malformed> {
        Ok(match message.kind.ok_or(Malformed::Field("the property"))? {
            Kind::Threshold(threshold) => Self::Threshold(threshold),
            Kind::Within(distance) => Self::Within(Amount::Absolute(distance)),
            Kind::WithinPercent(percent) => Self::Within(Amount::Percent(percent)),
            Kind::Range(tolerance) => Self::Range(Amount::Absolute(tolerance)),
            Kind::RangePercent(percent) => Self::Range(Amount::Percent(percent)),
        })
    }
}

impl Content for JobSpec {
    fn write(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        out.write_all(&self.encode_to_vec())
    }

    fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        Ok(Self::decode(bytes)?)
    }
}

impl JobSpec {
    /// Describes a job.
    pub fn new(job: &Job, digests: &Digests, metadata: String) -> Self {
        let classifier = |(entry, model): (&Classifier, &Digest)| job_spec::Classifier {
            name: entry.name.clone(),
            model: model.0.to_vec(),
            samples: entry.samples.clone(),
        };
        Self {
            classifiers: job.classifiers.iter().zip(&digests.models).map(classifier).collect(),
            data: digests.data.0.to_vec(),
            region: digests.region.0.to_vec(),
            radii: job.radii.to_vec(),
            settings: Some(job.settings.into()),
            metadata,
            property: v1::Property::new(job.property),
        }
    }

    /// The hashes of its models, data and region.
    pub fn inputs(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.classifiers.iter().map(|entry| &entry.model).chain([&self.data, &self.region])
    }

    /// What a coordinator's limits apply to. `digest` is its own hash.
    pub fn size(&self, digest: Digest) -> JobSize {
        let entries = || self.classifiers.iter();
        JobSize {
            version: crate::limits::version(),
            spec: digest.0.to_vec(),
            classifiers: entries().len() as u64,
            samples: entries().map(|entry| entry.samples.len() as u64).sum(),
            longest_name: entries().map(|entry| entry.name.len() as u64).max().unwrap_or(0),
        }
    }

    /// Its tasks.
    pub fn task_list(self) -> Result<TaskList, Malformed> {
        Ok(TaskList {
            samples: self.classifiers.into_iter().map(|entry| entry.samples).collect(),
            radii: Radii::new(self.radii)?,
            settings: self.settings.unwrap_or_default().try_into()?,
        })
    }
}

/// Builds jobs from their descriptions. An input that a live job holds is shared, not read again.
#[derive(Debug, Default)]
pub struct InputCache {
    models: WeakCache<Model>,
    data: WeakCache<Dataset>,
    regions: WeakCache<Region>,
}

impl InputCache {
    /// The valid job that `spec` describes. `read` gives the bytes that have a hash.
    pub fn job<E: From<Malformed>>(
        &mut self,
        spec: JobSpec,
        read: &mut dyn FnMut(Digest) -> Result<Vec<u8>, E>,
    ) -> Result<Job, E> {
        let data = self.data.get(&spec.data, read)?;
        let region = self.regions.get(&spec.region, read)?;
        let property = spec.property.map_or(Ok(Property::Label), Property::try_from)?;
        let mut named = Vec::new();
        for entry in &spec.classifiers {
            named.push((entry.name.clone(), self.models.get(&entry.model, read)?));
        }
        let TaskList { samples, radii, settings } = spec.task_list()?;
        let classifier = |((name, model), samples)| Classifier { name, model, samples };
        let classifiers = named.into_iter().zip(samples).map(classifier).collect();
        let job = Job { classifiers, data, property, region, radii, settings };
        job.validate().map_err(Malformed::from)?;
        Ok(job)
    }
}

#[derive(Debug)]
struct WeakCache<T>(HashMap<Digest, Weak<T>>);

impl<T> Default for WeakCache<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Content> WeakCache<T> {
    fn get<E: From<Malformed>>(
        &mut self,
        hash: &[u8],
        read: &mut dyn FnMut(Digest) -> Result<Vec<u8>, E>,
    ) -> Result<Arc<T>, E> {
        let digest = Digest::try_from(hash)?;
        if let Some(value) = self.0.get(&digest).and_then(Weak::upgrade) {
            return Ok(value);
        }
        let value = Arc::new(T::read(&read(digest)?)?);
        self.0.retain(|_, value| value.strong_count() > 0);
        self.0.insert(digest, Arc::downgrade(&value));
        Ok(value)
    }
}
