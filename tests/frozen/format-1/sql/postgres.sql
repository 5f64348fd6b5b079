CREATE TABLE public.brand (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    name text,
    timezone text,
    archived boolean,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.connected_account (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    platform text,
    email text,
    status text,
    issue text,
    connected_locations_count bigint,
    client_name text,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.connection (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    platform text,
    status text,
    connected_account_id text,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.listing (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    site_name text,
    status text,
    live_link text,
    site_id text COLLATE pg_catalog."C",
    site_url text,
    sync_status text,
    display_status text,
    sync_issue text,
    connected_account_id text,
    action_required boolean,
    verified boolean,
    last_update timestamp with time zone,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.local_post (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    name text,
    post_type text,
    status text,
    content text,
    post_id text COLLATE pg_catalog."C",
    sites jsonb,
    published_url text,
    created_at date,
    scheduled_start_date date,
    scheduled_end_date date,
    expired_at date,
    deleted_at date,
    media jsonb,
    call_to_action jsonb,
    context_info jsonb,
    publish_details jsonb,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.location (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    name text,
    store_id text,
    street text,
    street1 text,
    city text,
    state_iso text,
    postal_code text,
    country_iso text,
    phone text,
    biz_url text,
    description text,
    owner_name text,
    owner_email text,
    sub_category_name text,
    plan_name text,
    category_id bigint,
    sub_category_id bigint,
    latitude double precision,
    longitude double precision,
    temporarily_closed boolean,
    hide_address boolean,
    business_hours jsonb,
    archived boolean,
    archival_scheduled_at timestamp with time zone,
    google_verification_status text,
    google_verification_message text,
    tagline text,
    additional_info text,
    topline_message text,
    content_preferred_language text,
    google_ads_phone text,
    primary_gbp_site_category_id text,
    folder_name text,
    booking_url text,
    offerings_url text,
    reservation_url text,
    facebook_url text,
    googleplus_url text,
    instagram_url text,
    linkedin_url text,
    pinterest_url text,
    tiktok_url text,
    twitter_url text,
    youtube_url text,
    additional_phones jsonb,
    additional_category_ids jsonb,
    additional_gbp_site_category_ids jsonb,
    more_hours jsonb,
    service_area jsonb,
    service_items jsonb,
    payment_methods jsonb,
    publisher_attributes jsonb,
    enabled_site_ids jsonb,
    videos jsonb,
    tags jsonb,
    year_of_incorporation bigint,
    biz_url_utm jsonb,
    place_action_links jsonb,
    custom_attributes jsonb,
    location_photos jsonb,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.mirror_cursor (
    account text NOT NULL,
    cursor text NOT NULL,
    copying text,
    field_count bigint NOT NULL,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.reply (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    date timestamp with time zone,
    author_name text,
    content text,
    status text,
    parent_id text,
    remarks text,
    responded_by bigint,
    responded_with text,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.review (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    date timestamp with time zone,
    rating double precision,
    author_name text,
    content text,
    responded boolean,
    source text,
    title text,
    permalink text,
    author_avatar text,
    type text,
    category text,
    response_count bigint,
    can_respond boolean,
    notes text,
    flagged_reason text,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.review_stats (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    period date,
    granularity text,
    new_reviews_in_period bigint,
    average_rating double precision,
    total_reviews bigint,
    status text,
    previous_average_rating double precision,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.social_channel (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    platform text,
    display_name text,
    status text,
    user_name text,
    social_profile_id text,
    listing_connected_account_id text,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
CREATE TABLE public.social_post (
    account text NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    location_id text COLLATE pg_catalog."C",
    version bigint NOT NULL,
    deleted boolean NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    name text,
    status text,
    published_on timestamp with time zone,
    content text,
    scheduled_at timestamp with time zone,
    approval_state text,
    items jsonb,
    social_profile_id text,
    created_by bigint,
    CONSTRAINT made_by_listings_mirror CHECK ((account <> ''::text))
);
INSERT INTO public.connected_account VALUES ('keyed', '4c95357a-1df5-461d-b341-2a7799127b9e', NULL, 1, false, '2026-12-25 23:24:20.837+00', 'facebook', 'manager2@example.com', 'connected', NULL, 1, 'Example Bakery');
INSERT INTO public.connection VALUES ('default', '7001:google', '7001', 1, false, '2026-12-25 23:24:11.601+00', 'google', 'connected', '00000000-0000-4000-8000-000000000101');
INSERT INTO public.connection VALUES ('keyed', '7001:facebook', '7001', 1, false, '2026-12-25 23:24:21.357+00', 'facebook', 'connected', '4c95357a-1df5-461d-b341-2a7799127b9e');
INSERT INTO public.listing VALUES ('default', '7001:61', '7001', 1, false, '2026-12-25 23:24:10.813+00', 'Example Directory', 'success', 'https://directory.example.com/example-bakery', '61', 'directory.example.com', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.listing VALUES ('keyed', '7001:1', '7001', 1, false, '2026-12-25 23:24:21.151+00', 'Google Maps', 'success', 'https://listings.example.com/1/7001', '1', 'maps.google.com', 'SYNCED', 'Up to date', NULL, 'b6d1beb1-fe3d-4f31-935b-027a617d2237', false, false, NULL);
INSERT INTO public.listing VALUES ('keyed', '7001:3', '7001', 1, false, '2026-12-25 23:24:21.229+00', 'Directory 3', 'incomplete', NULL, '3', 'directory3.example.com', 'FAILED', 'Needs attention', 'The directory turned the address down', NULL, false, false, NULL);
INSERT INTO public.local_post VALUES ('default', '3002:7001', '7001', 1, false, '2026-12-25 23:24:14.089+00', NULL, 'STANDARD', 'published', NULL, '3002', NULL, 'https://posts.example.com/3002', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.local_post VALUES ('keyed', '301:7001', '7001', 1, false, '2026-12-25 23:24:21.457+00', 'Bulletin 301', 'EVENT', 'expired', 'Plum tarts are back. They last until the plums do.', '301', '["GOOGLE"]', 'https://posts.example.com/301', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.location VALUES ('default', '7002', '7002', 1, true, '2026-12-25 23:24:09.98+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.location VALUES ('keyed', '7001', '7001', 1, false, '2026-12-25 23:24:20.776+00', 'Example Bakery Alderwick #1', 'store-7001', '336 Example Street', NULL, 'Alderwick', 'OR', '00501', 'US', '2025550187', 'https://bakery.example.com/7001', NULL, NULL, 'owner@example.com', 'Bakeries', 'Simulated', 12, 340, 37.183518, -89.611595, false, false, '[{"day": "SATURDAY", "type": "OPEN", "slots": [{"end": "05:00pm", "start": "07:00am"}]}, {"day": "SUNDAY", "type": "CLOSED", "slots": []}, {"day": "SPECIAL", "type": "OPEN", "slots": [{"end": "05:00pm", "start": "07:00am"}], "special_date": "2026-12-24"}]', false, NULL, 'verified', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.mirror_cursor VALUES ('default', '0-0-ff-000000000000', NULL, 145);
INSERT INTO public.mirror_cursor VALUES ('keyed', '0-0-ff-000000000000', 'brand/', 145);
INSERT INTO public.reply VALUES ('default', '00000000-0000-4000-8000-000000000202', '7001', 1, false, '2026-12-25 23:24:13.257+00', '2026-11-04 13:00:00+00', 'Example Bakery', 'Sorry about the rye, Sam. We bake a second batch from tomorrow.', NULL, '00000000-0000-4000-8000-000000000201', NULL, NULL, NULL);
INSERT INTO public.reply VALUES ('keyed', '15fd1c94-2c5b-4255-a00c-145b9638584e', '7001', 1, false, '2026-12-25 23:24:21.949+00', '2025-12-03 23:57:47+00', 'Example Bakery', 'Thank you for stopping by.', 'confirmed', 'afdacf98-c865-432a-8d74-8444c075ad1d', NULL, NULL, NULL);
INSERT INTO public.review VALUES ('default', '00000000-0000-4000-8000-000000000201', '7001', 1, false, '2026-12-25 23:24:12.402+00', '2026-11-04 11:02:00+00', 4, 'Sam Sample', 'Lovely crème brûlée 😊 but the rye had sold out by ten.', NULL, 'google.com', NULL, 'https://reviews.example.com/example-bakery/201', 'https://avatars.example.com/sam-sample.png', 'Review', 'Review', NULL, NULL, NULL, NULL);
INSERT INTO public.review VALUES ('keyed', '37998c3c-c477-4180-8f2b-6e839c0c6062', '7001', 2, false, '2026-12-25 23:24:31.156+00', '2026-12-25 23:24:28+00', 3, NULL, NULL, false, 'google.com', NULL, NULL, NULL, 'Review', 'Review', 0, true, NULL, NULL);
INSERT INTO public.review VALUES ('keyed', '3b8c14e4-1717-4bab-8741-dae958fb8cd1', '7001', 1, false, '2026-12-25 23:24:26.705+00', '2026-12-25 23:24:26+00', 1, 'Dev Placeholder', 'Stale.', false, 'google.com', NULL, 'https://reviews.example.com/3b8c14e4-1717-4bab-8741-dae958fb8cd1', 'https://avatars.example.com/3b8c14e4.png', 'Review', 'Review', 0, true, NULL, NULL);
INSERT INTO public.review VALUES ('keyed', '6a4f23ce-59bb-4623-9406-f7e9c6be37dc', '7001', 1, false, '2026-12-25 23:24:20.989+00', '2026-12-08 05:38:36+00', 2, 'Dev Placeholder', 'Sold out by ten, again.', true, 'google.com', NULL, 'https://reviews.example.com/6a4f23ce-59bb-4623-9406-f7e9c6be37dc', 'https://avatars.example.com/6a4f23ce.png', 'Review', 'Review', 1, true, NULL, NULL);
INSERT INTO public.review_stats VALUES ('default', '7001:daily:2026-11-04', '7001', 1, false, '2026-12-25 23:24:14.948+00', '2026-11-04', 'daily', 1, 4, 1, 'snapshot', NULL);
INSERT INTO public.review_stats VALUES ('keyed', '7001:daily:2026-11-25', '7001', 1, false, '2026-12-25 23:24:21.629+00', '2026-11-25', 'daily', 0, NULL, 3, 'overview', NULL);
INSERT INTO public.social_channel VALUES ('default', '00000000-0000-4000-8000-000000000501', NULL, 1, false, '2026-12-25 23:24:15.801+00', 'instagram', 'Example Bakery', 'connected', NULL, '00000000-0000-4000-8000-000000000401', NULL);
INSERT INTO public.social_post VALUES ('default', '00000000-0000-4000-8000-000000000602', NULL, 1, false, '2026-12-25 23:24:16.658+00', NULL, 'failed', NULL, NULL, NULL, NULL, '[{"reason": "Signed out", "status": "error", "platform": "facebook", "vendor_error": "Facebook ended the session after a password change."}]', '00000000-0000-4000-8000-000000000401', NULL);
ALTER TABLE ONLY public.brand
    ADD CONSTRAINT brand_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.connected_account
    ADD CONSTRAINT connected_account_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.connection
    ADD CONSTRAINT connection_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.listing
    ADD CONSTRAINT listing_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.local_post
    ADD CONSTRAINT local_post_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.location
    ADD CONSTRAINT location_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.mirror_cursor
    ADD CONSTRAINT mirror_cursor_pkey PRIMARY KEY (account);
ALTER TABLE ONLY public.reply
    ADD CONSTRAINT reply_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.review
    ADD CONSTRAINT review_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.review_stats
    ADD CONSTRAINT review_stats_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.social_channel
    ADD CONSTRAINT social_channel_pkey PRIMARY KEY (account, id);
ALTER TABLE ONLY public.social_post
    ADD CONSTRAINT social_post_pkey PRIMARY KEY (account, id);
