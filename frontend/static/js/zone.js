// Tells the server the reader's time zone, in which it shows times and reads those that are typed.
document.cookie = `slotboard_tz=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
