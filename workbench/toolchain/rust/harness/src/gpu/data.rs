//! Test data as a function of seed, buffer and position. The twin of tileport's `verify/data.py`.

use serde::Deserialize;

use super::formats::Format;

pub const VERSION: u32 = 1;
/// Bytes that belong to no array.
pub const GAP_BYTE: u8 = 0xFF;

const GOLDEN: u32 = 0x9E37_79B9;
const SUM_MEAN: i32 = 131_070;

#[derive(Deserialize)]
pub struct Buffer {
    pub number: u32,
    pub size: usize,
    /// Where they overlap, the later gives the contents.
    pub arrays: Vec<Filled>,
}

#[derive(Deserialize)]
pub struct Filled {
    pub name: String,
    pub dtype: Format,
    pub shape: Vec<i64>,
    strides: Vec<i64>,
    offset: i64,
    fill: Fill,
    /// `None` for an input, which must stay as it is.
    pub tolerance: Option<super::compare::Tolerance>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fill {
    Constant(u64),
    Data(Vec<u64>),
    Random { range: Option<[String; 2]>, mean: Option<String>, std: Option<String> },
}

impl Buffer {
    pub fn contents(&self, seed: u32) -> Vec<u8> {
        let key = seed.wrapping_mul(0x632B_E5AB).wrapping_add(self.number.wrapping_mul(0x7F4A_7C15));
        let key = key.wrapping_add(VERSION);
        let mut memory = vec![GAP_BYTE; self.size];
        for array in &self.arrays {
            let size = array.dtype.size();
            let mut put = |position: usize, bits: u64| {
                memory[position * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            };
            match &array.fill {
                Fill::Data(values) => array.positions().zip(values).for_each(|(at, &bits)| put(at, bits)),
                Fill::Constant(bits) => array.covered().for_each(|at| put(at, *bits)),
                Fill::Random { range, mean, std } => {
                    let draw = random(array.dtype, range, mean, std);
                    let hash = |at: usize| mix(mix((at as u32).wrapping_mul(GOLDEN).wrapping_add(key)) ^ key);
                    array.covered().for_each(|at| put(at, draw(hash(at))));
                }
            }
        }
        memory
    }
}

impl Filled {
    /// The buffer position of each element, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> + '_ {
        let mut index = vec![0; self.shape.len()];
        let mut next = self.offset;
        (0..self.shape.iter().product()).map(move |_: i64| {
            let position = next as usize;
            for axis in (0..index.len()).rev() {
                index[axis] += 1;
                next += self.strides[axis];
                if index[axis] < self.shape[axis] {
                    break;
                }
                next -= std::mem::take(&mut index[axis]) * self.strides[axis];
            }
            position
        })
    }

    pub fn bits_at(&self, memory: &[u8], position: usize) -> u64 {
        let (size, mut bytes) = (self.dtype.size(), [0; 8]);
        bytes[..size].copy_from_slice(&memory[position * size..][..size]);
        u64::from_le_bytes(bytes)
    }

    /// The positions that a fill covers. An array whose axes interleave covers its whole span.
    pub fn covered(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        let pairs = self.strides.iter().zip(&self.shape);
        let mut axes: Vec<_> = pairs.filter(|&(&stride, &extent)| stride != 0 && extent > 1).collect();
        axes.sort_by_key(|&(stride, extent)| (stride.abs(), extent));
        let (mut lowest, mut reach, mut interleaved) = (self.offset, 1, false);
        for (stride, extent) in axes {
            interleaved |= stride.abs() < reach;
            reach += (extent - 1) * stride.abs();
            lowest += (extent - 1) * stride.min(&0);
        }
        if interleaved && !self.shape.contains(&0) {
            Box::new(lowest as usize..(lowest + reach) as usize)
        } else {
            Box::new(self.positions())
        }
    }
}

/// From an element's hash to its bits.
fn random(
    dtype: Format,
    range: &Option<[String; 2]>,
    mean: &Option<String>,
    std: &Option<String>,
) -> Box<dyn Fn(u32) -> u64> {
    let number = |text: &String| text.parse::<f64>().expect("a number");
    let normal = mean.is_some() || std.is_some();
    if let (Some((least, most)), false) = (dtype.limits(), normal) {
        let [low, high] = range.as_ref().map_or([-100, 100], |ends| ends.each_ref().map(|end| number_in(end)));
        let (low, high) = (low.max(least), high.min(most));
        let count = (high - low + 1).max(1) as u128;
        return Box::new(move |first| {
            let wide = u128::from(first) << 32 | u128::from(second(first));
            ((wide % count) as u64).wrapping_add(low as u64)
        });
    }

    let ends = range.as_ref().map(|ends| ends.each_ref().map(number));
    let (uniform, scale, centre) = match ends {
        Some([low, high]) if !normal => (true, (high / 2.0 - low / 2.0) / 8_388_608.0, low / 2.0 + high / 2.0),
        _ => (false, std.as_ref().map_or(1.0, number) / (65536.0 / 3f64.sqrt()), mean.as_ref().map_or(0.0, number)),
    };
    let [low, high] = ends.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let steps = move |first: u32| {
        if uniform {
            return (first >> 8) as i32 - (1 << 23);
        }
        // The sum of four 16-bit uniform numbers stands in for a normal one.
        let other = second(first);
        ((first & 0xFFFF) + (first >> 16) + (other & 0xFFFF) + (other >> 16)) as i32 - SUM_MEAN
    };
    let double = move |first| (f64::from(steps(first)) * scale + centre).max(low).min(high);
    match dtype.limits() {
        Some((least, most)) => {
            let (least, most) = (least.max(-(1 << 53)) as f64, most.min(1 << 53) as f64);
            Box::new(move |first| double(first).round_ties_even().clamp(least, most) as i64 as u64)
        }
        None if dtype == Format::Float64 => Box::new(move |first| double(first).to_bits()),
        None => Box::new(move |first| {
            let single = steps(first) as f32 * scale as f32 + centre as f32;
            dtype.encode(single.max(low as f32).min(high as f32))
        }),
    }
}

fn number_in(text: &str) -> i128 {
    text.parse().unwrap_or(if text.starts_with('-') { i128::MIN } else { i128::MAX })
}

fn second(first: u32) -> u32 {
    mix(first.wrapping_add(GOLDEN))
}

/// MurmurHash3's 32-bit finaliser.
fn mix(mut word: u32) -> u32 {
    word = (word ^ word >> 16).wrapping_mul(0x85EB_CA6B);
    word = (word ^ word >> 13).wrapping_mul(0xC2B2_AE35);
    word ^ word >> 16
}
