//! Support vectors that stay on the GPU, and products with the matrices that ridges make of them.

use std::sync::Arc;

use cudarc::driver::DeviceRepr;

use crate::Gpu;
use crate::batch::{Batcher, MAX_BATCH};
use crate::queue::{Address, Blocks, Queue, plain_data};
use crate::view::View;

/// The sums that one block works out.
const SUMS: usize = 8;
const HEADER_WORDS: usize = size_of::<Header>() / 8;

/// The matrix D whose entry (i, j) is sᵢⱼ·scaleⱼ − βᵢ·shiftⱼ.
#[derive(Debug, Clone, Copy)]
pub struct Slopes<'a> {
    /// The vector behind each row.
    pub rows: &'a [u32],
    /// Each βᵢ. Any that are left out are zero.
    pub multiples: &'a [f64],
    /// Each column's feature, scale and shift.
    pub columns: &'a [(usize, f64, f64)],
}

/// A function f of D's entries. Sums are of its excess, f(Dᵢⱼ) − f(−βᵢ·shiftⱼ).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Map {
    /// The entry itself, whose excess is sᵢⱼ·scaleⱼ.
    Plain,
    /// Its size.
    Absolute,
    /// Its square.
    Square,
}

#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
struct Header {
    terms: usize,
    features: usize,
    map: usize,
    is_by_column: usize,
    start: usize,
    first_sum: usize,
    first_block: usize,
}

plain_data!(Header);

#[derive(Debug)]
struct Request {
    header: Header,
    words: Vec<u64>,
}

#[repr(C)]
struct SlopesArguments {
    vectors: View,
    words: Address,
    requests: usize,
    output: Address,
}

// SAFETY: it is plain data, laid out as in slopes.cu.
unsafe impl DeviceRepr for SlopesArguments {}

/// A model's vectors in the GPU's memory, in f64. The sums that threads ask of it at the same time
/// share a launch, whatever their samples and pairs. No sum depends on the others in its launch.
#[derive(Debug)]
pub struct Vectors {
    entries: View,
    batcher: Batcher<Request, Vec<f64>>,
    _buffers: Queue,
    gpu: Arc<Gpu>,
}

impl Vectors {
    /// Uploads `count` vectors. If they fit, `entries` is called for them, dense and one after another.
    pub fn load(
        gpu: &Arc<Gpu>,
        [count, features]: [usize; 2],
        entries: impl FnOnce() -> Vec<f64>,
    ) -> Option<Self> {
        crate::check::slopes(gpu);
        Self::upload(gpu, [count, features], entries)
    }

    pub(crate) fn upload(
        gpu: &Arc<Gpu>,
        shape: [usize; 2],
        entries: impl FnOnce() -> Vec<f64>,
    ) -> Option<Self> {
        let reservation = gpu.for_models.take(8 * shape[0] * shape[1])?;
        gpu.attempt(|context| {
            let mut queue = Queue::new(context, reservation)?;
            let entries = View::upload(&mut queue, &entries(), shape)?;
            Ok(Self { entries, batcher: Batcher::new(), _buffers: queue, gpu: Arc::clone(gpu) })
        })
    }

    /// The GPU that holds them.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The excess summed along each row or, given a weight for each row, down each column.
    pub fn sums(&self, slopes: Slopes<'_>, map: Map, weights: Option<&[f64]>) -> Option<Vec<f64>> {
        let mut request = self.request(slopes);
        (request.header.map, request.header.is_by_column) =
            (map as usize, weights.is_some().into());
        if let Some(weights) = weights {
            assert_eq!(weights.len(), slopes.rows.len());
            request.words.extend_from_slice(bytemuck::cast_slice(weights));
        }
        // Any batch must fit, or the device that answers would depend on the other threads.
        if request.bytes() > self.gpu.for_calls.total / MAX_BATCH {
            return None;
        }
        self.batcher.answer(request, |requests| self.launch(requests))
    }

    /// Dᵀ diag(weights) D, as [`Gpu::weighted_gram`] gives it. `given` replaces one row of D.
    pub fn weighted_gram(
        &self,
        (slopes, given): (Slopes<'_>, Option<(usize, &[f64])>),
        weights: &[f64],
        gram: &mut [f64],
    ) -> Option<()> {
        let (mut request, m, n) = (self.request(slopes), slopes.rows.len(), slopes.columns.len());
        assert!(given.is_none_or(|(_, values)| values.len() == n));
        let (row, values) = given.unwrap_or((m, &[]));
        request.words.push(row as u64);
        request.words.extend_from_slice(bytemuck::cast_slice(values));
        self.gpu.call(request.bytes() + 8 * (m * n + m + n * n), |queue| {
            let words = queue.upload(&pack(std::slice::from_ref(&request)).0)?;
            let weights = View::upload(queue, weights, [1, m])?;
            let columns = View::allocate(queue, [m, n])?.transposed();
            let (vectors, output) = (self.entries, columns.address());
            let arguments = SlopesArguments { vectors, words, requests: 1, output };
            let kernel = &self.gpu.kernels.form_slopes;
            // SAFETY: `request` checked the indices, and the output has a row for each block.
            unsafe { queue.launch(kernel, Blocks::Independent(m), &arguments)? };
            self.gpu.symmetric(queue, [columns, weights, columns], gram)
        })
    }

    fn request(&self, Slopes { rows, multiples, columns }: Slopes<'_>) -> Request {
        let [count, features] = self.entries.shape();
        let mut words = Vec::with_capacity(3 * rows.len() + 4 * columns.len() + 1);
        for (i, &row) in rows.iter().enumerate() {
            assert!((row as usize) < count);
            words.extend([row.into(), multiples.get(i).map_or(0, |beta| beta.to_bits())]);
        }
        for &(feature, scale, shift) in columns {
            assert!(feature < features);
            words.extend([feature as u64, scale.to_bits(), shift.to_bits()]);
        }
        let header = Header { terms: rows.len(), features: columns.len(), ..Header::default() };
        Request { header, words }
    }

    fn launch(&self, requests: &[Request]) -> Option<Vec<Vec<f64>>> {
        let (words, end) = pack(requests);
        let mut sums = vec![0.0; end.first_sum];
        self.gpu.call(requests.iter().map(Request::bytes).sum(), |queue| {
            let (words, output) = (queue.upload(&words)?, queue.allocate::<f64>(sums.len())?);
            let (vectors, requests) = (self.entries, requests.len());
            let arguments = SlopesArguments { vectors, words, requests, output };
            let blocks = Blocks::Independent(end.first_block);
            // SAFETY: `request` checked the indices, and `pack` gave each request its own places.
            unsafe { queue.launch(&self.gpu.kernels.sum_slopes, blocks, &arguments)? };
            queue.download(output, &mut sums)
        })?;
        let mut rest = &sums[..];
        requests.iter().map(|own| rest.split_off(..own.sums()).map(<[f64]>::to_vec)).collect()
    }
}

impl Request {
    fn sums(&self) -> usize {
        if self.header.is_by_column == 1 { self.header.features } else { self.header.terms }
    }

    fn bytes(&self) -> usize {
        8 * (HEADER_WORDS + self.words.len() + self.sums())
    }
}

/// The requests as one upload, and the places where one more would start.
fn pack(requests: &[Request]) -> (Vec<u64>, Header) {
    let mut next = Header { start: HEADER_WORDS * requests.len(), ..Header::default() };
    let mut words = Vec::new();
    for request in requests {
        let Header { start, first_sum, first_block, .. } = next;
        let header = Header { start, first_sum, first_block, ..request.header };
        words.extend(bytemuck::cast::<_, [u64; HEADER_WORDS]>(header));
        next.start += request.words.len();
        next.first_sum += request.sums();
        next.first_block += request.sums().div_ceil(SUMS);
    }
    requests.iter().for_each(|request| words.extend_from_slice(&request.words));
    (words, next)
}
