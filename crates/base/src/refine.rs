//! Colour refinement: the coarsest partition in which members of a class see every class alike.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{Lists, splitmix64};

/// Numbers the `keys` from 0, in the order in which they first come.
pub fn numbered<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> impl Iterator<Item = u32> {
    let mut known = FxHashMap::default();
    keys.into_iter().map(move |key| {
        let next = known.len() as u32;
        *known.entry(key).or_insert(next)
    })
}

/// Adds vertices of one more kind, which share a colour where their `keys` are equal.
pub fn paint<K: Hash + Eq>(colours: &mut Vec<u32>, keys: impl IntoIterator<Item = K>) {
    let first = colours.iter().max().map_or(0, |last| last + 1);
    colours.extend(numbered(keys).map(|colour| first + colour));
}

/// [`refine`] for a graph whose `edges` have labels. They are listed several times, each as two vertices and a label.
pub fn refine_labelled(colours: Vec<u32>, edges: impl Fn(&mut dyn FnMut(u32, u32, u64))) -> Vec<u32> {
    let both_ways = |item: fn(u32, u64) -> u32| {
        Lists::new(colours.len(), |add| {
            edges(&mut |a, b, label| [(a, b), (b, a)].into_iter().for_each(|(from, to)| add(from, item(to, label))));
        })
    };
    // Sums of hashes tell sets of labels apart, as sums of the labels would not.
    let (ends, weights) = (both_ways(|to, _| edge(to, false)), both_ways(|_, label| splitmix64(0, label) as u32 | 1));
    refine(colours, &ends, |vertex, index| weights.of(vertex)[index])
}

/// An edge as [`Lists`] holds it: the neighbour, and whether the edge counts double.
#[inline]
pub fn edge(to: u32, double: bool) -> u32 {
    to << 1 | u32::from(double)
}

fn neighbour(edge: u32) -> u32 {
    edge >> 1
}

#[derive(Clone, Copy)]
struct Vertex {
    class: u32,
    /// Its place in `Partition::order`.
    place: u32,
    /// The weight of its edges into the present splitter.
    count: u64,
}

#[derive(Clone, Copy, Default)]
struct Class {
    start: u32,
    len: u32,
    /// Members with edges into the present splitter; they stand first.
    touched: u32,
}

struct Partition {
    vertices: Vec<Vertex>,
    /// All vertices, class by class.
    order: Vec<u32>,
    classes: Vec<Class>,
}

/// Refines `colours` (numbered from 0 without gaps) and returns each vertex's class. No edge joins equal colours.
/// `weight` says what the edge at an index of a vertex weighs at its other end.
///
/// This is Hopcroft's method: when a class splits, its largest part is not used to split others, so a vertex is
/// visited a logarithmic number of times even on a ring with one odd link.
pub fn refine(colours: Vec<u32>, edges: &Lists, weight: impl Fn(u32, usize) -> u32) -> Vec<u32> {
    let mut partition = Partition::by(colours);
    let mut splitters: Vec<u32> = (0..partition.classes.len() as u32).collect();
    let (mut touched, mut parts) = (Vec::new(), Vec::new());
    while let Some(splitter) = splitters.pop() {
        let Class { start, len, .. } = partition.classes[splitter as usize];
        for place in start..start + len {
            let vertex = partition.order[place as usize];
            for (index, &edge) in edges.of(vertex).iter().enumerate() {
                partition.touch(neighbour(edge), u64::from(weight(vertex, index)) << (edge & 1), &mut touched);
            }
        }
        let known = partition.classes.len() as u32;
        touched.drain(..).for_each(|class| partition.split(class, &mut parts));
        splitters.extend(known..partition.classes.len() as u32);
    }
    partition.vertices.into_iter().map(|vertex| vertex.class).collect()
}

impl Partition {
    fn by(colours: Vec<u32>) -> Self {
        let mut classes = vec![Class::default(); colours.iter().max().map_or(0, |&last| last as usize + 1)];
        colours.iter().for_each(|&colour| classes[colour as usize].len += 1);
        let mut start = 0;
        for class in &mut classes {
            class.start = start;
            start += std::mem::take(&mut class.len);
        }
        let mut order = vec![0; colours.len()];
        let vertices = colours.into_iter().zip(0..).map(|(colour, vertex)| {
            let class = &mut classes[colour as usize];
            let place = class.start + class.len;
            class.len += 1;
            order[place as usize] = vertex;
            Vertex { class: colour, place, count: 0 }
        });
        Self { vertices: vertices.collect(), order, classes }
    }

    #[inline]
    fn touch(&mut self, id: u32, weight: u64, touched: &mut Vec<u32>) {
        let vertex = self.vertices[id as usize];
        let class = &mut self.classes[vertex.class as usize];
        if class.len == 1 {
            return;
        }
        self.vertices[id as usize].count += weight;
        if vertex.count > 0 {
            return;
        }
        if class.touched == 0 {
            touched.push(vertex.class);
        }
        let place = class.start + class.touched;
        class.touched += 1;
        let displaced = std::mem::replace(&mut self.order[place as usize], id);
        self.order[vertex.place as usize] = displaced;
        self.vertices[displaced as usize].place = vertex.place;
        self.vertices[id as usize].place = place;
    }

    /// Splits a class by count. The largest part keeps its number.
    fn split(&mut self, id: u32, parts: &mut Vec<Class>) {
        let Class { start, len, touched } = self.classes[id as usize];
        let members = &mut self.order[start as usize..(start + touched) as usize];
        members.sort_unstable_by_key(|&member| self.vertices[member as usize].count);
        let mut previous = 0;
        for (&member, place) in members.iter().zip(start..) {
            let vertex = &mut self.vertices[member as usize];
            match parts.last_mut() {
                Some(part) if vertex.count == previous => part.len += 1,
                _ => parts.push(Class { start: place, len: 1, touched: 0 }),
            }
            (previous, vertex.count, vertex.place) = (vertex.count, 0, place);
        }
        if touched < len {
            parts.push(Class { start: start + touched, len: len - touched, touched: 0 });
        }
        let largest = (0..parts.len()).max_by_key(|&part| parts[part].len).unwrap_or(0);
        self.classes[id as usize] = parts.swap_remove(largest);
        for part in parts.drain(..) {
            for &member in &self.order[part.start as usize..(part.start + part.len) as usize] {
                self.vertices[member as usize].class = self.classes.len() as u32;
            }
            self.classes.push(part);
        }
    }
}
