//! Bounds the memory that requests take, and shares the process between keys.
//!
//! A request that has been let in has a [`Place`], which costs next to nothing. It reads and builds
//! its answer only during a turn. There are few turns, and one key can hold only half of them. A
//! large answer keeps its key's turn until the client has taken it, so a slow reader holds up only
//! its own key. A request that waits for a change has no turn meanwhile.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::http::StatusCode;
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;

/// A listener has 256 connections. Once this many requests are open, the rest are kept for keys that
/// have only a few. It is above one key's burst.
const CROWDED: usize = 208;
const A_FEW: usize = 16;

/// For each lane's answers that clients have yet to take.
const MOST_UNSENT_BYTES: usize = 64 << 20;
/// An answer of this size is not counted, since the number of connections bounds those.
const SMALL_ANSWER_BYTES: usize = 64 << 10;

/// Downloads are large and slow, so they wait apart from pages.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Pages,
    Downloads,
}

impl Lane {
    const ALL: [Self; 2] = [Self::Pages, Self::Downloads];

    fn turns_of_a_key(self) -> usize {
        match self {
            Self::Pages => 4,
            Self::Downloads => 1,
        }
    }
}

/// A semaphore for each lane.
struct ByLane([Arc<Semaphore>; 2]);

impl ByLane {
    fn new(permits: impl Fn(Lane) -> usize) -> Self {
        Self(Lane::ALL.map(|lane| Arc::new(Semaphore::new(permits(lane)))))
    }

    fn of(&self, lane: Lane) -> Arc<Semaphore> {
        self.0[lane as usize].clone()
    }

    async fn acquire(&self, lane: Lane) -> OwnedSemaphorePermit {
        let permit = self.of(lane).acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }
}

/// One for the process, whatever its accounts.
pub(crate) struct Turns {
    turns: ByLane,
    unsent_bytes: ByLane,
    /// Each open request holds its key's entry, so the count of holders is the count of requests.
    by_key: Mutex<HashMap<String, Weak<ByLane>>>,
}

impl Turns {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            turns: ByLane::new(|lane| 2 * lane.turns_of_a_key()),
            unsent_bytes: ByLane::new(|_| MOST_UNSENT_BYTES),
            by_key: Mutex::default(),
        })
    }

    /// Lets a request of this key in, and waits for its turn among the pages.
    pub(crate) async fn enter(self: &Arc<Self>, key: &str) -> Result<Arc<Place>, Problem> {
        let place = Arc::new(Place {
            shared: self.clone(),
            turns_of_key: self.turns_of(key)?,
            turn: Mutex::new(None),
        });
        place.take_turn(Lane::Pages).await;
        Ok(place)
    }

    fn turns_of(&self, key: &str) -> Result<Arc<ByLane>, Problem> {
        let mut by_key = locked(&self.by_key);
        by_key.retain(|_, turns| turns.strong_count() > 0);
        let open: usize = by_key.values().map(Weak::strong_count).sum();
        let entry = by_key.entry(key.to_owned()).or_default();
        if open >= CROWDED && entry.strong_count() >= A_FEW {
            let detail = "this key has too many requests open: wait for their answers";
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
        let new = || Arc::new(ByLane::new(Lane::turns_of_a_key));
        let turns = entry.upgrade().unwrap_or_else(new);
        *entry = Arc::downgrade(&turns);
        Ok(turns)
    }
}

/// One open request.
pub(crate) struct Place {
    shared: Arc<Turns>,
    turns_of_key: Arc<ByLane>,
    turn: Mutex<Option<Turn>>,
}

struct Turn {
    lane: Lane,
    of_key: OwnedSemaphorePermit,
    _of_process: OwnedSemaphorePermit,
}

impl Place {
    /// Gives up the turn that it has, and waits for one in this lane.
    pub(crate) async fn take_turn(&self, lane: Lane) {
        self.give_up_turn();
        // The key's own comes first, so that its backlog is not in line ahead of other keys.
        let of_key = self.turns_of_key.acquire(lane).await;
        let _of_process = self.shared.turns.acquire(lane).await;
        *locked(&self.turn) = Some(Turn {
            lane,
            of_key,
            _of_process,
        });
    }

    pub(crate) fn give_up_turn(&self) {
        *locked(&self.turn) = None;
    }

    /// Ends the turn. A large answer is counted until it has been sent, or its connection has closed.
    pub(crate) async fn send(self: Arc<Self>, answer: Response) -> Result<Response, Problem> {
        let size = answer.body().size_hint().lower() as usize;
        let turn = locked(&self.turn).take();
        let Some(turn) = turn.filter(|_| size > SMALL_ANSWER_BYTES) else {
            return Ok(answer);
        };
        let room = self.shared.unsent_bytes.of(turn.lane);
        let Ok(room) = room.try_acquire_many_owned(size.min(MOST_UNSENT_BYTES) as u32) else {
            let detail = "too many large answers are waiting for slow clients: try again shortly";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        };
        let (head, body) = answer.into_parts();
        let bytes = to_bytes(body, usize::MAX).await;
        let unsent = Unsent {
            bytes: bytes.expect("every answer is built in memory"),
            _held: (self, turn.of_key, room),
        };
        let body = Body::from(Bytes::from_owner(unsent));
        Ok(Response::from_parts(head, body))
    }
}

struct Unsent {
    bytes: Bytes,
    _held: (Arc<Place>, OwnedSemaphorePermit, OwnedSemaphorePermit),
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
