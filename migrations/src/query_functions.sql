-- Upper case letter for letter, whatever the database's locale: ß stays ß. ASCII needs no ICU, and is inlined.
CREATE FUNCTION fold_letters(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    whole text := upper(t COLLATE "und-x-icu");
BEGIN
    IF length(whole) = length(t) THEN RETURN whole; END IF;
    RETURN (
        SELECT string_agg(CASE WHEN length(big) = 1 THEN big COLLATE "C" ELSE letter END, '' ORDER BY place)
        FROM string_to_table(t, NULL) WITH ORDINALITY AS letters (letter, place),
            upper(letter COLLATE "und-x-icu") AS big
    );
END $$;

CREATE FUNCTION fold(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN octet_length(t) = length(t) THEN upper(t COLLATE "C") ELSE clerkd.fold_letters(t) END
$$;

CREATE FUNCTION lower_case(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF octet_length(t) = length(t) THEN RETURN lower(t COLLATE "C"); END IF;
    RETURN lower(t COLLATE "und-x-icu");
END $$;

CREATE FUNCTION require_room(bytes numeric) RETURNS boolean LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF bytes > 100000 THEN RAISE string_data_right_truncation; END IF;
    RETURN true;
END $$;

CREATE FUNCTION bounded(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN clerkd.require_room(octet_length(t)) THEN t END;
END $$;

CREATE FUNCTION repeat_text(t text, times bigint) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN clerkd.require_room(octet_length(t)::numeric * times)
        THEN repeat(t, least(greatest(times, 0), 100000)::int) END;
END $$;

CREATE FUNCTION slice(t text, start bigint, size bigint) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN substr(t, least(greatest(start, -1000000000), 1000000000)::int, least(greatest(size, 0), 1000000000)::int);
END $$;

CREATE FUNCTION find_text(wanted text, t text, start bigint) RETURNS bigint
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    skipped int := least(greatest(start, 1), 1000000000) - 1;
    place int := strpos(substr(clerkd.fold(t), skipped + 1), clerkd.fold(wanted));
BEGIN
    RETURN CASE WHEN place = 0 OR wanted = '' THEN 0 ELSE skipped + place END;
END $$;

CREATE FUNCTION replace_text(t text, old_text text, new_text text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    replaced text;
    piece text;
    place int := 1;
BEGIN
    IF old_text = '' OR t = '' THEN RETURN t; END IF;
    FOREACH piece IN ARRAY string_to_array(clerkd.fold(t), clerkd.fold(old_text)) LOOP
        replaced := clerkd.bounded(concat(replaced || new_text, substr(t, place, length(piece))));
        place := place + length(piece) + length(old_text);
    END LOOP;
    RETURN replaced;
END $$;

CREATE FUNCTION spell_number(n numeric, places int, digits int, grouped boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    rounded numeric := round(n, places);
    unsigned text := abs(rounded);
    whole text := split_part(unsigned, '.', 1);
    padded text := lpad(whole, greatest(digits, length(whole)), '0');
BEGIN
    IF grouped THEN padded := regexp_replace(padded, '(\d)(?=(\d{3})+$)', '\1,', 'g'); END IF;
    RETURN CASE WHEN rounded < 0 THEN '-' ELSE '' END || padded || substr(unsigned, length(whole) + 1);
END $$;

-- Text that cannot be read is an error if `must`, and otherwise null.
CREATE FUNCTION unreadable(t text, noun text, must boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF must THEN RAISE EXCEPTION '%', noun USING ERRCODE = 'CL002', DETAIL = left(t, 80); END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION read_integer(t text, must boolean) RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN t ~ '^ *[-+]?[0-9]{1,18} *$' THEN t ELSE clerkd.unreadable(t, 'a whole number', must) END::bigint;
END $$;

CREATE FUNCTION read_decimal(t text, must boolean) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN t ~ '^ *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+) *$' AND length(trim(t)) <= 40
        THEN t ELSE clerkd.unreadable(t, 'a number', must) END::numeric;
END $$;

CREATE FUNCTION read_time(t text, must boolean) RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    IF t ~ '^ *([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}([ T]([01][0-9]|2[0-3]):[0-9]{2}(:[0-5][0-9](\.[0-9]{1,3})?)?)?)Z? *$'
    THEN
        BEGIN
            RETURN rtrim(t, 'Z ')::timestamp AT TIME ZONE 'UTC';
        EXCEPTION WHEN datetime_field_overflow THEN
        END;
    END IF;
    RETURN clerkd.unreadable(t, 'a date', must)::timestamptz;
END $$;

CREATE FUNCTION add_interval(t timestamptz, span interval) RETURNS timestamptz
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    moved timestamp := (t AT TIME ZONE 'UTC') + span;
BEGIN
    IF moved < '0001-01-01' OR moved >= '10000-01-01' THEN RAISE datetime_field_overflow; END IF;
    RETURN moved AT TIME ZONE 'UTC';
END $$;

CREATE FUNCTION add_months(t timestamptz, n bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT clerkd.add_interval(t, n * interval '1 month')
$$;

CREATE FUNCTION add_milliseconds(t timestamptz, n bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT clerkd.add_interval(t, n * interval '1 millisecond')
$$;
