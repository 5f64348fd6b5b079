//! The vendor's two ways of paging, and how to tell a list that ended from one that broke off.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::quirks::{Choice, PageLimit, Quirks, Way};
use crate::{Api, ApiError, Request, Time};

/// Where in a list a sweep has got to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// Which list, for a sweep that reads more than one.
    pub(crate) list: u8,
    pub(crate) pages: u64,
    pub items: u64,
    /// The length of the list, when the vendor gives it.
    pub total: Option<u64>,
    pub(crate) cursor: Option<String>,
    /// The page size that a numbered list began with. Its page numbers mean nothing at another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) size: Option<usize>,
    /// Which of the ways of asking a list with cursors began with. Another may reverse its order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) way: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) selection: Option<Selection>,
}

/// The part of a list that a sweep of counts asks about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// The index of the class to count. Without one, the records themselves are wanted.
    pub class: Option<usize>,
    /// The dates to send as the start and the end.
    pub start: Option<Time>,
    pub end: Option<Time>,
}

impl Position {
    pub fn start_of_selection(selection: Selection) -> Self {
        Self {
            selection: Some(selection),
            ..Self::default()
        }
    }

    pub fn is_first_page(&self) -> bool {
        self.pages == 0
    }

    pub(crate) fn start_of(list: u8) -> Self {
        Self {
            list,
            ..Self::default()
        }
    }

    /// The page after this one in a numbered list, if the list is known to go on that far.
    pub(crate) fn past_this_page(&self) -> Option<Self> {
        let items = self.items + self.items.checked_div(self.pages)?;
        (items < self.total?).then(|| Self {
            pages: self.pages + 1,
            items,
            ..self.clone()
        })
    }

    /// Where to go back to if a numbered list has lost items since its last page, because as many
    /// unread ones may have moved up into the pages that were read.
    fn after_shrinking_to(&self, total: u64) -> Option<Self> {
        let lost = self.total?.checked_sub(total).filter(|lost| *lost > 0)?;
        let page_size = self.items.checked_div(self.pages)?.max(1);
        let pages = self.pages.saturating_sub(lost.div_ceil(page_size));
        Some(Self {
            pages,
            items: pages * page_size,
            total: Some(total),
            ..self.clone()
        })
    }
}

/// What follows a page.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Next {
    Page(Position),
    #[default]
    End,
    /// The list stopped short, for this reason.
    CutShort(&'static str),
    /// The account's plan does not have this list.
    NotOffered,
}

pub(crate) struct Listed {
    pub(crate) items: Vec<Value>,
    pub(crate) next: Next,
    pub(crate) total: Option<u64>,
}

/// Picks a route's choice of ways out of the quirks.
pub(crate) type ChoiceOf<W> = fn(&mut Quirks) -> &mut Choice<W>;

/// Only the first page can teach how to ask. Once that has worked, a refusal is about the page.
async fn get_page<W: Way>(
    api: &mut dyn Api,
    choice: ChoiceOf<W>,
    position: &Position,
    size_name: Option<&str>,
    request: impl FnOnce(W) -> Request,
) -> Result<Value, ApiError> {
    if position.pages > 0 {
        let way = choice(api.quirks()).settled();
        return get_in_time(api, request(way), size_name).await;
    }
    let way = choice(api.quirks()).way();
    let result = get_in_time(api, request(way), size_name).await;
    choice(api.quirks()).judge(result)
}

/// Asks for no larger a page than the list gives in time. `size_name` is the parameter that has the
/// size, unless that may not change.
async fn get_in_time(
    api: &mut dyn Api,
    mut request: Request,
    size_name: Option<&str>,
) -> Result<Value, ApiError> {
    let (list, mut limit) = (request.data_keys[0], page_limit(api.quirks(), &request));
    let parameter = request.query.iter_mut().find(|it| Some(it.0) == size_name);
    // A count asks for one item, which says nothing of how long a page takes.
    match parameter.and_then(|(_, text)| Some((text.parse::<usize>().ok()?, text))) {
        Some((size @ 2.., text)) => *text = size.min(limit.way().0).to_string(),
        _ => return api.get(request).await,
    }
    let result = limit.judge(api.get(request).await);
    let limits = &mut api.quirks().page_limits;
    if limit == Choice::default() {
        limits.remove(list);
    } else {
        limits.insert(list.to_owned(), limit);
    }
    result
}

fn page_limit(quirks: &Quirks, request: &Request) -> Choice<PageLimit> {
    let learned = quirks.page_limits.get(request.data_keys[0]);
    learned.copied().unwrap_or_default()
}

/// Fetches one page of an `edges` list. `request` asks in the given way, page size included.
pub(crate) async fn by_cursor<W: Way>(
    api: &mut dyn Api,
    choice: ChoiceOf<W>,
    position: &Position,
    request: impl FnOnce(W) -> Request,
) -> Result<Listed, ApiError> {
    let way_so_far = position.way.and_then(|index| W::ALL.get(index).copied());
    let with_cursor =
        |way| request(way_so_far.unwrap_or(way)).with_optional("after", position.cursor.as_ref());
    let list = get_page(api, choice, position, Some("first"), with_cursor).await?;
    let mut listed = edges_of(list, position)?;
    if let Next::Page(next) = &mut listed.next {
        let way = way_so_far.unwrap_or(choice(api.quirks()).settled());
        next.way = W::ALL.iter().position(|other| *other == way);
    }
    Ok(listed)
}

/// The same for a request that may be refused in any way of asking, and so can teach nothing.
pub(crate) async fn by_cursor_as_given(
    api: &mut dyn Api,
    position: &Position,
    request: Request,
) -> Result<Listed, ApiError> {
    let request = request.with_optional("after", position.cursor.as_ref());
    edges_of(get_in_time(api, request, Some("first")).await?, position)
}

fn edges_of(mut list: Value, position: &Position) -> Result<Listed, ApiError> {
    let edges = take_list(&mut list, "edges")?;
    let usable = |cursor: &Value| {
        let text = cursor.as_str()?;
        (1..=4096).contains(&text.len()).then(|| text.to_owned())
    };
    let cursor =
        usable(&list["pageInfo"]["endCursor"]).or_else(|| usable(&edges.last()?["cursor"]));
    let next = match advance(position, edges.len(), &list) {
        Next::Page(_) if cursor.is_none() => Next::CutShort("a page gave no cursor"),
        Next::Page(_) if cursor == position.cursor => Next::CutShort("a cursor was repeated"),
        Next::Page(position) => Next::Page(Position { cursor, ..position }),
        end => end,
    };
    let node = |mut edge: Value| edge.get_mut("node").map(Value::take).unwrap_or_default();
    let items = edges.into_iter().map(node).collect();
    let total = total_of(&list);
    Ok(Listed { items, next, total })
}

/// Fetches one page of a numbered list, at the largest page size that the route takes.
pub(crate) async fn by_offset<W: Way + Into<usize>>(
    api: &mut dyn Api,
    request: Request,
    (size_name, choice): (&'static str, ChoiceOf<W>),
    items_name: &str,
    position: &Position,
) -> Result<Listed, ApiError> {
    let size_for = |way: W| position.size.unwrap_or(way.into());
    let limit = page_limit(api.quirks(), &request).settled().0;
    let paged = |way| {
        let request = request.with("page", position.pages + 1);
        request.with(size_name, size_for(way))
    };
    let open_size = position.size.is_none().then_some(size_name);
    let mut list = get_page(api, choice, position, open_size, paged).await?;
    let items = take_list(&mut list, items_name)?;
    let total = total_of(&list);
    let mut next = match total.and_then(|total| position.after_shrinking_to(total)) {
        Some(earlier) => Next::Page(earlier),
        None => advance(position, items.len(), &list),
    };
    if let Next::Page(next) = &mut next {
        let usual = choice(api.quirks()).settled().into();
        next.size = position.size.or(Some(limit.min(usual)));
        // Only a new low counts as shrinking, so a total that goes up and down cannot loop a pass.
        next.total = next.total.into_iter().chain(position.total).min();
    }
    Ok(Listed { items, next, total })
}

/// A null where a list should be is never an empty list.
pub(crate) fn take_list(parent: &mut Value, name: &str) -> Result<Vec<Value>, ApiError> {
    match parent.get_mut(name).map(Value::take) {
        Some(Value::Array(items)) => Ok(items),
        _ => Err(ApiError::unexpected(&format!("list of {name}"))),
    }
}

/// No list that does not state its length is read further than this. It bounds a pass whose
/// cursors go round in a circle.
const MAX_PAGES_OF_UNSTATED_LIST: u64 = 10_000;

fn total_of(list: &Value) -> Option<u64> {
    let info = &list["pageInfo"];
    [&list["totalCount"], &info["total"], &info["totalRecords"]]
        .into_iter()
        .find_map(Value::as_u64)
}

fn advance(position: &Position, count: usize, list: &Value) -> Next {
    let info = &list["pageInfo"];
    let total = total_of(list).or(position.total);
    let items = position.items + count as u64;
    let has_all = total.is_some_and(|total| items >= total);
    match (info["hasNextPage"].as_bool(), count) {
        (Some(false), _) => Next::End,
        // Some routes promise another page for ever.
        (_, 0) if has_all => Next::End,
        (None, 0) if total.is_none() => Next::End,
        (_, 0) => Next::CutShort("an empty page came before the end of the list"),
        _ if total.is_some_and(|total| items > total.saturating_mul(2).saturating_add(1000)) => {
            Next::CutShort("the list ran far past its stated length")
        }
        _ if total.is_none() && position.pages >= MAX_PAGES_OF_UNSTATED_LIST => {
            Next::CutShort("the list does not end")
        }
        _ => Next::Page(Position {
            pages: position.pages + 1,
            items,
            total,
            selection: position.selection,
            ..Position::start_of(position.list)
        }),
    }
}
