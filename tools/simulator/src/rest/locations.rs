//! The location routes.

use serde_json::{Value, json};

use super::read::{Answer, Failure, Read};
use crate::{
    ByIdsParameter, Kind,
    account::Location,
    ids::{global_id, parse_global_id},
    time::{self, MINUTE},
};

const NOT_IN_AN_ABRIDGED_LIST: [&str; 3] = ["moreHours", "paymentMethods", "locationPhotos"];

pub(super) fn list(read: &mut Read<'_>) -> Answer {
    let hide_archived = read.readings.lists_hide_archived_locations;
    page(read, |_, location| {
        !(hide_archived && location.is_archived())
    })
}

pub(super) fn search(read: &mut Read<'_>) -> Answer {
    let by_default = read.readings.lists_hide_archived_locations.then_some(false);
    let archived = read.parsed("archived")?.or(by_default);
    let query = read.text("query").unwrap_or_default().to_lowercase();
    page(read, |id, location| {
        let fields = [
            &location.name,
            &location.street,
            location.city,
            &format!("store-{id}"),
        ];
        archived.is_none_or(|wanted| wanted == location.is_archived())
            && fields
                .iter()
                .any(|field| field.to_lowercase().contains(&query))
    })
}

pub(super) fn by_ids(read: &mut Read<'_>) -> Answer {
    let ids = match read.readings.by_ids_parameter {
        ByIdsParameter::Ids => read.ids("ids")?,
        ByIdsParameter::LocationIds => read.ids("locationIds")?,
        ByIdsParameter::Either => read.ids("ids")?.or(read.ids("locationIds")?),
    };
    let mut nodes = Vec::new();
    for id in ids.ok_or(Failure::malformed("A required parameter is missing"))? {
        let id =
            parse_global_id("Location", &id).ok_or(Failure::malformed("An id is not valid"))?;
        if let Some(location) = read.find(&read.account.locations, &id) {
            nodes.push(node(read, id, location, read.readings.by_ids_is_abridged));
        }
    }
    Ok(Value::Array(nodes))
}

fn page(read: &mut Read<'_>, wanted: impl Fn(u64, &Location) -> bool) -> Answer {
    let (account, as_of) = (read.account, read.as_of);
    let after = read
        .after(|cursor| parse_global_id::<u64>("Location", cursor))?
        .unwrap_or(0);
    let listed = (account.locations.iter())
        .filter_map(|(id, location)| Some((*id, location.at(as_of)?)))
        .filter(|(id, location)| wanted(*id, location));
    let rest = listed.clone().skip_while(|(id, _)| *id <= after);
    let mut page = read.cursor_page(50, rest, |read, (id, location)| {
        let mut node = node(read, id, location, false);
        if let Some(fields) = node.as_object_mut() {
            if read.readings.location_list_is_abridged {
                fields.retain(|name, _| !NOT_IN_AN_ABRIDGED_LIST.contains(&name.as_str()));
            }
            if read.readings.location_list_lacks_updated_at {
                fields.remove("updatedAt");
            }
        }
        (global_id("Location", id), node)
    })?;
    page["pageInfo"]["total"] = json!(listed.count());
    Ok(page)
}

fn node(read: &mut Read<'_>, id: u64, location: &Location, abridged: bool) -> Value {
    read.shown.push(Kind::Location.key(id));
    let synup = read.readings.synup_rest_spellings;
    let degrees = |value: f64| {
        if synup {
            json!(value)
        } else {
            json!(value.to_string())
        }
    };
    let mut node = json!({
        "id": global_id("Location", id),
        "databaseId": id,
        "accountId": read.config.account_id,
        "name": location.name,
        "storeId": format!("store-{id}"),
        "street": location.street,
        "street1": null,
        "city": location.city,
        "stateIso": location.state,
        "postalCode": "00501",
        "countryIso": "US",
        "phone": location.phone,
        "bizUrl": format!("https://bakery.example.com/{id}"),
        "description": location.description,
        "ownerName": null,
        "ownerEmail": "owner@example.com",
        "categoryId": 12,
        "subCategoryId": 340,
        "subCategoryName": "Bakeries",
        "planId": 2,
        "planName": "Simulated",
        "latitude": degrees(location.latitude),
        "longitude": degrees(location.longitude),
        "archived": location.is_archived(),
        "archivedAt": location.archived_at.map(time::millis),
        "temporarilyClosed": location.temporarily_closed,
        "hideAddress": false,
    });
    let slots = json!([{"start": "07:00am", "end": location.closes_at}]);
    let no_slots = if synup { Value::Null } else { json!([]) };
    node["businessHours"] = json!([
        {"day": "SATURDAY", "type": "OPEN", "slots": slots, "specialDate": null},
        {"day": "SUNDAY", "type": "CLOSED", "slots": no_slots, "specialDate": null},
        {"day": "SPECIAL", "type": "OPEN", "slots": slots, "specialDate": "2026-12-24"},
    ]);
    add_optional_fields(&mut node, read, id, location);
    if !abridged {
        node["uid"] = json!(location.uid);
        node["approved"] = json!("APPROVED");
        node["createdDate"] = json!(time::long_date(location.created_at));
        node["lastUpdatedDate"] = json!(time::long_date(location.updated_at));
        node["updatedAt"] = json!(time::millis(location.updated_at));
        node["archivalScheduledAt"] = json!(location.archival_scheduled_at.map(time::millis));
        node["googleVerificationStatus"] =
            json!({"status": location.verification, "message": location.verification.message()});
    }
    node
}

/// The fields that many customers leave empty.
fn add_optional_fields(node: &mut Value, read: &Read<'_>, id: u64, location: &Location) {
    let text = |text: &Option<String>| match text {
        None if read.readings.synup_rest_spellings => json!(""),
        other => json!(other),
    };
    node["tagline"] = text(&location.tagline);
    node["tags"] = json!(location.tags);
    node["folderName"] = text(&location.folder);
    node["facebookUrl"] = text(&location.facebook_url);
    node["additionalPhones"] = json!(location.additional_phones);
    node["additionalCategoryIds"] = json!(location.additional_categories);
    node["paymentMethods"] = json!(location.payment_methods);

    let breakfast = json!({
        "hoursTypeId": "BREAKFAST",
        "moreHoursPeriods": [
            {"day": "SATURDAY", "type": "OPEN", "slots": [{"start": "07:00am", "end": "10:30am"}]},
        ],
    });
    node["moreHours"] = Value::from_iter(location.has_more_hours.then_some(breakfast));
    let area = json!({
        "businessType": "CUSTOMER_AND_BUSINESS_LOCATION",
        "placeInfos": [{"name": location.city, "placeId": format!("place-{id}")}],
    });
    node["serviceArea"] = json!(location.has_service_area.then_some(area));

    // The vendor keeps submitting a link to Google, which must not be taken for a change.
    let is_submitting = (read.as_of / MINUTE) % 2 == 0;
    let link = |uri| {
        json!({
            "placeActionType": "FOOD_ORDERING",
            "uri": uri,
            "isPreferred": true,
            "name": format!("locations/{id}/placeActionLinks/1"),
            "submissionStatus": if is_submitting { "pending" } else { "success" },
            "lastSubmittedAt": time::seconds(time::floor(read.as_of, MINUTE)),
        })
    };
    node["placeActionLinks"] = location.order_link.iter().map(link).collect();
    let photo = |url| {
        json!({
            "id": global_id("MediaFile", id),
            "type": "LOGO",
            "url": url,
            "thumbnailUrl": format!("{url}?width=100"),
            "starred": false,
        })
    };
    node["locationPhotos"] = location.logo.iter().map(photo).collect();
}
