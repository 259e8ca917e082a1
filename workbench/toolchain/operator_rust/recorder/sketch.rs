//! A call in brief, for a search over many: the turns that it took and the numbers that it compared.
//!
//! `operators/watching.py` puts the calls of `turn`, `left` and `right` into the operator's text.

use std::any::type_name;
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hasher};
use std::panic;

use super::{Endless, Json};

/// A loop's first turns stand for all.
const MOST_PAIRS: u8 = 2;
const MOST_TURNS: u32 = 5000;

#[derive(Default, Clone)]
struct Site {
    left: Option<f64>,
    pairs: u8,
    taken: [bool; 2],
}

#[derive(Default)]
struct Notes {
    sites: Vec<Site>,
    count: u32,
    turns: Vec<usize>,
    pairs: Vec<(usize, f64, f64)>,
}

impl Notes {
    fn site(&mut self, site: usize) -> &mut Site {
        if site >= self.sites.len() {
            self.sites.resize(site + 1, Site::default());
        }
        &mut self.sites[site]
    }
}

thread_local!(static NOTES: RefCell<Option<Notes>> = const { RefCell::new(None) });

fn with_notes(change: &mut dyn FnMut(&mut Notes)) {
    NOTES.with_borrow_mut(|notes| notes.as_mut().map(change));
}

fn number<T: ?Sized>(value: &T) -> Option<f64> {
    let address: *const T = value;
    // SAFETY: only the primitive types have names without a path.
    let number = unsafe {
        match type_name::<T>() {
            "i64" => *address.cast::<i64>() as f64,
            "usize" => *address.cast::<usize>() as f64,
            "f64" => *address.cast::<f64>(),
            _ => return None,
        }
    };
    number.is_finite().then_some(number)
}

pub fn turn(site: usize, holds: bool) -> bool {
    with_notes(&mut |notes| {
        notes.count += 1;
        if notes.count > MOST_TURNS {
            panic::panic_any(Endless);
        }
        if !std::mem::replace(&mut notes.site(site).taken[holds as usize], true) {
            notes.turns.push(2 * site + holds as usize);
        }
    });
    holds
}

pub fn left<T: ?Sized>(site: usize, value: &T) -> &T {
    with_notes(&mut |notes| notes.site(site).left = number(value));
    value
}

pub fn right<T: ?Sized>(site: usize, value: &T) -> &T {
    with_notes(&mut |notes| {
        let known = notes.site(site);
        if let (Some(left), Some(right), true) = (known.left, number(value), known.pairs < MOST_PAIRS) {
            known.pairs += 1;
            notes.pairs.push((site, left, right));
        }
    });
    value
}

pub(super) fn start() {
    NOTES.set(Some(Notes::default()));
}

/// The fields of `Sketch` in `operators/recording.py`.
pub(super) fn finish(ending: &str, trace: &str, lines: &[i64], forward: &str) -> String {
    let (notes, mut hasher) = (NOTES.take().unwrap_or_default(), DefaultHasher::new());
    hasher.write(trace.as_bytes());
    let pairs: Vec<_> = notes.pairs.iter().map(|(site, left, right)| format!("[{site},{left:?},{right:?}]")).collect();
    format!("[{},{},{lines:?},{:?},[{}],{forward}]", ending.json(), hasher.finish(), notes.turns, pairs.join(","))
}
