//! What every back end must do. Each scenario takes the settings that select the back end, and
//! uses it only as a `dyn Backend`.

pub mod checks;
pub mod isolation;
pub mod lifecycle;
pub mod limits;
pub mod network;
pub mod real_apps;
pub mod tools;

/// Declares every scenario as a test of the back end that `$settings` selects.
macro_rules! conformance {
    ($settings:expr) => {
        conformance! { $settings;
            checks::a_checks_command_is_confined,
            checks::a_reset_restores_every_folder_that_can_be_written,
            checks::a_large_app_is_marked_reset_and_taken_away_quickly,
            isolation::commands_run_as_an_ordinary_user_with_no_privileges,
            isolation::sandboxes_share_no_files_or_processes,
            isolation::variables_come_from_the_settings_and_not_from_the_worker,
            lifecycle::listing_and_removing_spare_other_installations,
            lifecycle::orphaned_processes_are_reaped,
            limits::a_job_that_floods_its_log_and_a_file_is_capped_and_stopped,
            limits::files_below_the_disk_limit_are_left_alone,
            limits::a_command_that_ignores_sigterm_is_ended_at_its_deadline,
            limits::running_out_of_disk_is_reported_and_harms_no_neighbour,
            limits::running_out_of_memory_is_reported_and_harms_no_neighbour,
            limits::running_out_of_processes_is_reported_and_harms_no_neighbour,
            limits::a_profile_has_its_own_limits_and_variables,
            network::a_server_on_the_host_cannot_be_reached_by_address_name_or_redirect,
            network::pip_npm_and_git_fetch_from_a_listed_host,
            network::requests_go_through_the_upstream_proxy,
            tools::chromium_renders_a_page_and_has_an_emoji_font,
            tools::corepack_fetch_and_native_modules_need_no_setting_up,
            real_apps::users_are_apart_and_all_live,
            real_apps::browser_server_and_databases_share_one_clock,
            real_apps::the_clock_is_refused_beside_a_server_that_it_cannot_reach,
            real_apps::mail_is_caught_and_its_link_and_code_are_used,
            real_apps::requests_fail_or_wait_for_one_user,
            tools::node_python_sqlite_and_a_compiler_work,
            tools::postgresql_runs_as_the_sandboxs_user,
        }
    };
    ($settings:expr; $($module:ident::$scenario:ident,)+) => {$(
        #[tokio::test]
        async fn $scenario() {
            crate::conformance::$module::$scenario($settings).await;
        }
    )+};
}
