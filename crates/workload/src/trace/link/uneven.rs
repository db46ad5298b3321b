//! The matrix of an all-to-all, from what its ranks recorded.

use collsim_base::{Bytes, Matrix, Rank};

use crate::trace::recording::Splits;

/// What a rank that has a trace says of the call.
#[derive(Clone, Copy)]
pub(super) struct Participant<'a> {
    pub sent: u64,
    pub splits: Option<&'a Splits>,
}

/// Whether all that have a trace send equally much and, where they say so, the same to each.
pub(super) fn is_even(members: &[Option<Participant>]) -> bool {
    let Some(first) = members.iter().flatten().next().map(|member| member.sent) else { return true };
    let is_uniform = |shares: &Vec<u64>| shares.iter().all(|share| *share == shares[0]);
    members.iter().flatten().all(|member| {
        member.sent == first && member.splits.is_none_or(|it| it.received == first && it.shares.iter().all(is_uniform))
    })
}

/// Of a group whose `members` are in order; `None` if the call is even, or has more ranks than a matrix may.
///
/// A cell is its sender's split size, or else its receiver's. PyTorch cuts long lists short, and older files have none.
/// Each sender is then taken to share its input as the receivers' outputs are shared, and a rank without a trace to be
/// like the mean of those with one.
pub(super) fn matrix(members: &[Option<Participant>]) -> Option<Matrix> {
    let (ranks, seen) = (members.len(), || members.iter().flatten());
    if is_even(members) || Matrix::admit(ranks).is_err() {
        return None;
    }
    let usual = seen().map(|member| member.sent as f64).sum::<f64>() / seen().count() as f64;
    let sent = Vec::from_iter(members.iter().map(|member| member.map_or(usual, |it| it.sent as f64)));
    let received = Vec::from_iter(
        members.iter().map(|&member| member.and_then(|it| it.splits).map_or(usual, |it| it.received as f64)),
    );
    let cells = |side: usize, totals: &[f64]| {
        let of_rank = |(member, total): (&Option<Participant>, &f64)| {
            let shares = &member.as_ref()?.splits?.shares[side];
            let sum = shares.iter().map(|&share| share as f64).sum::<f64>().max(1.0);
            (shares.len() == ranks).then(|| Vec::from_iter(shares.iter().map(|&share| total * share as f64 / sum)))
        };
        Vec::from_iter(members.iter().zip(totals).map(of_rank))
    };
    let (rows, columns, all) = (cells(0, &sent), cells(1, &received), received.iter().sum::<f64>().max(1.0));
    let cell = |from: usize, to: usize| match (&rows[from], &columns[to]) {
        (Some(row), _) => row[to],
        (_, Some(column)) => column[from],
        _ => sent[from] * received[to] / all,
    };
    let matrix = Matrix::new(ranks as Rank, |from, to| Bytes(cell(from as usize, to as usize).round() as u64));
    matrix.ok().filter(|matrix| !matrix.size().is_zero())
}
