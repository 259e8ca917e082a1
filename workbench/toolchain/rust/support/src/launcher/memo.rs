//! A map that only grows, and is read without a lock.

use std::sync::OnceLock;

const BUCKETS: usize = 1024;

/// Values by keys that are made of addresses and numbers. It is meant for a `static`.
pub(crate) struct Memo<V>([Link<V>; BUCKETS]);

type Link<V> = OnceLock<Box<Node<V>>>;

struct Node<V> {
    key: Box<[u64]>,
    value: V,
    next: Link<V>,
}

impl<V> Memo<V> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; BUCKETS])
    }

    /// Threads that ask for a new key at once may each call `make`. All get the same value.
    #[inline]
    pub fn get_or_make<E>(&self, key: &[u64], make: impl FnOnce() -> Result<V, E>) -> Result<&V, E> {
        let sum = key.iter().fold(0u64, |sum, &word| sum.rotate_left(7).wrapping_add(word));
        let hash = (sum ^ sum >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut link = &self.0[(hash >> (u64::BITS - BUCKETS.ilog2())) as usize];
        while let Some(node) = link.get() {
            if *node.key == *key {
                return Ok(&node.value);
            }
            link = &node.next;
        }
        Ok(Self::append(link, Box::new(Node { key: key.into(), value: make()?, next: OnceLock::new() })))
    }

    #[cold]
    fn append(mut link: &Link<V>, new: Box<Node<V>>) -> &V {
        let mut waiting = Some(new);
        loop {
            let node = link.get_or_init(|| waiting.take().expect("it is placed once"));
            if waiting.as_ref().is_none_or(|new| new.key == node.key) {
                return &node.value;
            }
            link = &node.next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_agree_on_each_key_s_value() {
        static MEMO: Memo<(u64, u64)> = Memo::new();
        let all = |thread| (0..5000).map(move |key| *MEMO.get_or_make(&[key], || Ok::<_, ()>((key, thread))).unwrap());
        let threads = [0, 1, 2].map(|thread| std::thread::spawn(move || all(thread).collect::<Vec<_>>()));
        let [first, second, third] = threads.map(|thread| thread.join().unwrap());
        assert!(first == second && second == third && first.iter().map(|pair| pair.0).eq(0..5000));
    }
}
